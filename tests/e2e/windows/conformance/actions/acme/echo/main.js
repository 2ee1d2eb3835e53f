const text = process.env.INPUT_TEXT;
console.log(text.length > 1000 ? "a long text" : JSON.stringify(text));
process.exitCode = Number(process.env.INPUT_EXIT_CODE);
