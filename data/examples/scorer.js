// EAP for 1PL to 4PL items, as a command: node scorer.js BANK ANSWERS SCORES
const fs = require("fs");
const [bankFile, answersFile, scoresFile] = process.argv.slice(2);

function readTable(file) {
  const [header, ...rows] = fs.readFileSync(file, "utf8").trim().split("\n").map((line) => line.split(","));
  return rows.map((cells) => Object.fromEntries(header.map((name, k) => [name, cells[k]])));
}

const items = readTable(bankFile);
const [mean, sd] = [Number(items[0].prior_mean), Number(items[0].prior_sd)];
const nodes = Array.from({ length: 61 }, (_, k) => -6 + 0.2 * k);
const sum = (values) => values.reduce((total, value) => total + value, 0);

function probability(item, right, theta) {
  const [D, a, b, c, d] = [item.D, item.a, item.b, item.c, item.d].map(Number);
  const logit = D * a * (theta - b);
  return right ? c + (d - c) / (1 + Math.exp(-logit)) : 1 - d + (d - c) / (1 + Math.exp(logit));
}

function score(person) {
  const answered = items.filter((item) => person[item.item] !== "");
  const logPosterior = nodes.map((theta) => {
    const terms = answered.map((item) => Math.log(probability(item, person[item.item] - item.first_category === 1, theta)));
    return sum(terms) - ((theta - mean) / sd) ** 2 / 2;
  });
  const top = Math.max(...logPosterior);
  const weights = logPosterior.map((value) => Math.exp(value - top));
  const average = (f) => sum(nodes.map((theta, k) => f(theta) * weights[k])) / sum(weights);
  const eap = average((theta) => theta);
  return [person.id, eap, Math.sqrt(average((theta) => (theta - eap) ** 2))].join();
}

fs.writeFileSync(scoresFile, ["id,theta,se", ...readTable(answersFile).map(score), ""].join("\n"));
