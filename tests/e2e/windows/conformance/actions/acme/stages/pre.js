require("fs").appendFileSync(process.env.GITHUB_STATE, "fromPre=première\r\n");
console.log(`pre ${__filename}`);
