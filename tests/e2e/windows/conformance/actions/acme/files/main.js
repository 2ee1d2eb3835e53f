const fs = require("fs");
const path = require("path");

const workspace = process.env.GITHUB_WORKSPACE;
for (const name of fs.readdirSync(workspace)) fs.rmSync(path.join(workspace, name), { recursive: true });

function copy(from, to) {
  fs.mkdirSync(to, { recursive: true });
  for (const entry of fs.readdirSync(from, { withFileTypes: true })) {
    (entry.isDirectory() ? copy : fs.copyFileSync)(path.join(from, entry.name), path.join(to, entry.name));
  }
}
copy(path.join(__dirname, "tree"), workspace);

// A matcher keeps a file's name only inside a clone of the job's repository.
const url = `${process.env.GITHUB_SERVER_URL}/${process.env.GITHUB_REPOSITORY}`;
fs.mkdirSync(path.join(workspace, ".git"));
fs.writeFileSync(path.join(workspace, ".git", "config"), `[remote "origin"]\n\turl = ${url}\n`);
