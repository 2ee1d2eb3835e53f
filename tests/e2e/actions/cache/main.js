import * as cache from '@actions/cache'
import * as core from '@actions/core'

if (core.getInput('service') === 'v1') delete process.env.ACTIONS_CACHE_SERVICE_V2
const paths = [core.getInput('path')]
const key = core.getInput('key')

if (core.getInput('operation') === 'save') {
  core.setOutput('saved', (await cache.saveCache(paths, key)) !== -1)
} else {
  core.setOutput('matched', (await cache.restoreCache(paths, key, core.getMultilineInput('restore-keys'))) ?? '')
}
