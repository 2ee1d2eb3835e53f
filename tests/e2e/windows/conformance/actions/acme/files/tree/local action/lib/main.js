console.log(`main ${process.argv[1]} in ${process.cwd()}`);
