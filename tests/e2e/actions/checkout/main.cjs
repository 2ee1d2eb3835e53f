const { spawnSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')

const env = process.env
const folder = path.join(env.GITHUB_WORKSPACE, env.INPUT_PATH)
const url = `${env.GITHUB_SERVER_URL}/${env.GITHUB_REPOSITORY}`
const login = Buffer.from(`x-access-token:${env.INPUT_TOKEN}`).toString('base64')

function attempt(...words) {
  const settings = ['-c', `http.extraheader=AUTHORIZATION: basic ${login}`]
  const home = { ...env, GIT_CONFIG_GLOBAL: path.join(env.RUNNER_TEMP, 'checkout.gitconfig') }
  return spawnSync('git', [...settings, ...words], { cwd: folder, encoding: 'utf8', env: home })
}

function git(...words) {
  const done = attempt(...words)
  if (done.status !== 0) throw new Error(`git ${words[0]}: ${done.stderr}`)
}

fs.mkdirSync(folder, { recursive: true })
git('config', '--global', 'safe.directory', folder)
if (attempt('config', '--local', 'remote.origin.url').stdout.trim() === url) {
  git('clean', '-ffdx')
  git('reset', '--hard', 'HEAD')
} else {
  console.log('Initializing the repository')
  git('init')
  git('remote', 'add', 'origin', url)
}
const depth = env['INPUT_FETCH-DEPTH']
const branch = `refs/remotes/origin/${env.GITHUB_REF_NAME}`
if (depth === '0') {
  git('fetch', '--prune', 'origin', '+refs/heads/*:refs/remotes/origin/*', '+refs/tags/*:refs/tags/*')
} else {
  git('fetch', '--no-tags', `--depth=${depth}`, 'origin', `+${env.GITHUB_SHA}:${branch}`)
}
git('checkout', '--force', '-B', env.GITHUB_REF_NAME, branch)
