console.log(`post ${process.argv[1]}`);
