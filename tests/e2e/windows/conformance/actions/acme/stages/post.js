console.log(`post ${JSON.stringify([process.env.STATE_fromPre, process.env.state_FROMMAIN])}`);
