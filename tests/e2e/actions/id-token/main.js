import * as core from '@actions/core'

const token = await core.getIDToken(core.getInput('audience'))
const claims = JSON.parse(Buffer.from(token.split('.')[1], 'base64url'))
core.info(`aud=${claims.aud} sub=${claims.sub}`)
