import path from 'node:path'
import artifacts from '@actions/artifact'
import * as core from '@actions/core'

const name = core.getInput('name')
const target = path.resolve(core.getInput('path'))

function whereToLook() {
  if (!core.getInput('run-id')) return {}
  const [repositoryOwner, repositoryName] = process.env.GITHUB_REPOSITORY.split('/')
  const workflowRunId = Number(core.getInput('run-id'))
  return {findBy: {token: core.getInput('token'), workflowRunId, repositoryOwner, repositoryName}}
}

const operations = {
  upload: () => artifacts.uploadArtifact(name, [target], path.dirname(target), {compressionLevel: 0}),
  delete: () => artifacts.deleteArtifact(name),
  async download() {
    const {artifact} = await artifacts.getArtifact(name, whereToLook())
    const options = {path: target, expectedHash: artifact.digest, ...whereToLook()}
    const {digestMismatch} = await artifacts.downloadArtifact(artifact.id, options)
    if (digestMismatch) throw new Error('The download does not have the digest of the upload.')
  },
  async list() {
    const found = await artifacts.listArtifacts()
    core.setOutput('names', found.artifacts.map(each => each.name).sort().join(','))
  }
}

operations[core.getInput('operation')]().catch(error => core.setFailed(error.message))
