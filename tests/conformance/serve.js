// Runs a scorer's source once for each line of arguments, which saves starting Node.js for every case.
const run = new Function('require', 'process', require('fs').readFileSync(process.argv[2], 'utf8'));
require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const own = { argv: JSON.parse(line), exitCode: 0 };
  run(require, own);
  console.log(own.exitCode);
});
