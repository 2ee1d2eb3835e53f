# shellcheck shell=bash
# Completion for bash. It reads the commands and flags from the program's own help.

_harrier() {
  local word=${COMP_WORDS[COMP_CWORD]} choices
  if ((COMP_CWORD == 1)); then
    choices=$("$1" --help | sed -n '/^Subcommands:\|^SUBCOMMANDS:/,$s/^  \([a-z]\+\) .*/\1/p')
  elif [[ $word == -* ]]; then
    choices=$("$1" "${COMP_WORDS[1]}" --help | sed -n 's/^ \{2,6\}\(-[a-z], *\)\?\(--[a-z-]\+\).*/\2/p')
  fi
  mapfile -t COMPREPLY < <(compgen -W "${choices:-}" -- "$word")
}

complete -o default -F _harrier harrier
