const fs = require("fs");

console.log(`main ${process.argv[1]} in ${process.cwd()} on ${process.platform}`);
console.log(`hello ${process.env.INPUT_WHO}, after ${process.env.STATE_fromPre}`);
fs.appendFileSync(process.env.GITHUB_STATE, "fromMain<<END\r\none\r\ntwo\r\nEND\r\n");
fs.appendFileSync(process.env.GITHUB_OUTPUT, `greeting<<END\r\nhello ${process.env.INPUT_WHO}\r\nEND\r\n`);
