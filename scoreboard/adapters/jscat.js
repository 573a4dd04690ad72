// jsCAT's EAP, on the items that each person was given: node jscat.js BANK ANSWERS SCORES
// Its seMeasurement is 1/√I, which it does not call a posterior SD, so only θ is written.
const fs = require("fs");
const { Cat } = require("@bdelab/jscat");

function readRows(path) {
  const [names, ...rows] = fs.readFileSync(path, "utf8").trimEnd().split("\n").map((line) => line.split(","));
  return rows.map((row) => Object.fromEntries(names.map((name, k) => [name, row[k]])));
}

const [bankFile, answerFile, scoreFile] = process.argv.slice(2);
const bank = readRows(bankFile);
const priorPar = [+bank[0].prior_mean, +bank[0].prior_sd];
const lines = readRows(answerFile).map((person) => {
  const given = bank.filter(({ item }) => person[item] !== "");
  const cat = new Cat({ method: "eap", priorDist: "norm", priorPar });
  cat.updateAbilityEstimate(
    given.map(({ D, a, b, c, d }) => ({ a: D * a, b: +b, c: +c, d: +d })),
    given.map(({ item, first_category }) => person[item] - first_category),
  );
  return `${person.id},${cat.theta}`;
});
fs.writeFileSync(scoreFile, ["id,theta", ...lines, ""].join("\n"));
