'use strict';
// An item response theory scorer.
// Usage: node scorer.js ml|map|eap|wle BANK ANSWERS SCORES
const fs = require('fs');

const FAR = 1e6; // the likelihood here stands for its limit at infinity
const TOLERANCE = 1e-8;

// ---- Items ----
// An item's curve maps theta to one { log, d1, d2 } for each category:
// log P, and the first and second derivatives of log P.

const sum = (values) => values.reduce((total, x) => total + x, 0);
const sigmoid = (z) => 1 / (1 + Math.exp(-z));
const logSigmoid = (z) => Math.min(z, 0) - Math.log1p(Math.exp(-Math.abs(z)));
const logAdd = (x, y) => Math.max(x, y) + Math.log1p(Math.exp(-Math.abs(x - y)));

function logistic(slope, b, c, d) {
  const logSpan = Math.log(d - c);
  // A category with P = floor + (d - c) * sigmoid(rate * (theta - b)).
  const category = (theta, floor, rate) => {
    const z = rate * (theta - b);
    const logRise = logSpan + logSigmoid(z);
    const log = logAdd(Math.log(floor), logRise);
    const d1 = rate * sigmoid(-z) * Math.exp(logRise - log);
    return { log, d1, d2: d1 * (rate * (sigmoid(-z) - sigmoid(z)) - d1) };
  };
  const curve = (theta) => [category(theta, 1 - d, -slope), category(theta, c, slope)];
  return { curve, steepness: Math.abs(slope) };
}

function graded(slope, thresholds) {
  const curve = (theta) => {
    const z = [Infinity, ...thresholds.map((b) => slope * (theta - b)), -Infinity];
    return z.slice(1).map((next, k) => ({
      log: logSigmoid(z[k]) + logSigmoid(-next) + Math.log(-Math.expm1(next - z[k])),
      d1: slope * (sigmoid(-z[k]) - sigmoid(next)),
      d2: -slope * slope * (sigmoid(z[k]) * sigmoid(-z[k]) + sigmoid(next) * sigmoid(-next)),
    }));
  };
  return { curve, steepness: Math.abs(slope) };
}

// Slopes and intercepts include those of category 0.
function nominal(slopes, intercepts) {
  const curve = (theta) => {
    const z = slopes.map((s, k) => s * theta + intercepts[k]);
    const top = Math.max(...z);
    const logTotal = top + Math.log(sum(z.map((x) => Math.exp(x - top))));
    const p = z.map((x) => Math.exp(x - logTotal));
    const d1 = slopes.map((s) => sum(p.map((pj, j) => pj * (s - slopes[j]))));
    const variance = sum(p.map((pk, k) => pk * d1[k] * d1[k]));
    return z.map((x, k) => ({ log: x - logTotal, d1: d1[k], d2: -variance }));
  };
  return { curve, steepness: Math.max(...slopes) - Math.min(...slopes) };
}

function partialCredit(slope, steps) {
  const slopes = [0];
  const intercepts = [0];
  steps.forEach((b, k) => {
    slopes.push(slope * (k + 1));
    intercepts.push(intercepts[k] - slope * b);
  });
  return nominal(slopes, intercepts);
}

// The expected information I and Warm's J of one item, from its curve at one point.
function moments(categories) {
  let I = 0;
  let J = 0;
  for (const { log, d1, d2 } of categories) {
    const p = Math.exp(log);
    if (p === 0) continue;
    I += p * d1 * d1;
    J += p * d1 * (d1 * d1 + d2);
  }
  return { I, J };
}

// ---- Input ----

function readCsv(path) {
  const text = fs.readFileSync(path, 'utf8').replace(/^\uFEFF/, '');
  const lines = text.split(/\r?\n/).filter((line) => line.trim() !== '');
  const [header, ...rows] = lines.map((line) => line.split(',').map((cell) => cell.trim()));
  return rows.map((cells) => new Map(header.map((name, i) => [name, cells[i] ?? ''])));
}

function number(row, name, fallback) {
  const cell = row.get(name) ?? '';
  const value = cell === '' ? fallback : Number(cell);
  if (!Number.isFinite(value)) throw new Error(`item ${row.get('item')}: bad ${name}`);
  return value;
}

function series(row, prefix) {
  const names = Array.from({ length: number(row, 'categories') - 1 }, (_, k) => prefix + (k + 1));
  return names.map((name) => number(row, name));
}

function buildModel(row) {
  const model = row.get('model');
  const slope = number(row, 'D', 1) * number(row, 'a', 1);
  switch (model) {
    case '1PL':
    case '2PL':
    case '3PL':
    case '4PL':
      return logistic(slope, number(row, 'b'), number(row, 'c', 0), number(row, 'd', 1));
    case 'GRM':
      return graded(slope, series(row, 'b'));
    case 'PCM':
    case 'GPCM':
      return partialCredit(slope, series(row, 'b'));
    case 'RSM':
      return partialCredit(slope, series(row, 't').map((t) => number(row, 'b') + t));
    case 'NRM':
      return nominal([0, ...series(row, 'slope')], [0, ...series(row, 'intercept')]);
    default:
      throw new Error(`unknown model ${model}`);
  }
}

function readBank(path) {
  const rows = readCsv(path);
  const items = rows.map((row) => ({
    name: row.get('item'),
    categories: number(row, 'categories', 2),
    first: number(row, 'first_category', 0),
    ...buildModel(row),
  }));
  const prior = { mean: number(rows[0], 'prior_mean', 0), sd: number(rows[0], 'prior_sd', 1) };
  return { items, prior };
}

function readAnswers(row, items) {
  const answers = [];
  for (const item of items) {
    const cell = row.get(item.name) ?? '';
    if (cell === '') continue;
    const k = Number(cell) - item.first;
    if (!Number.isInteger(k) || k < 0 || k >= item.categories) {
      throw new Error(`person ${row.get('id')}: bad answer to ${item.name}`);
    }
    answers.push({ item, k });
  }
  return answers;
}

// ---- The likelihood ----

// Even over +-32, fine enough for the steepest item, and ever coarser beyond.
function makeGrid(items) {
  const steepest = Math.max(...items.map((item) => item.steepness));
  const step = Math.max(0.01, Math.min(0.1, 1 / steepest));
  const half = [];
  for (let i = 1; i * step <= 32; i++) half.push(i * step);
  for (let x = 33; x < 2000; x *= 1.15) half.push(x);
  return { step, nodes: [...half.map((x) => -x).reverse(), 0, ...half] };
}

// An item's values at every node, computed once and shared by all persons.
function tabulate(item, nodes) {
  const column = () => new Float64Array(nodes.length);
  const columns = () => Array.from({ length: item.categories }, column);
  const table = { log: columns(), d1: columns(), I: column(), J: column() };
  for (let g = 0; g < nodes.length; g++) {
    const categories = item.curve(nodes[g]);
    const { I, J } = moments(categories);
    for (let k = 0; k < categories.length; k++) {
      table.log[k][g] = categories[k].log;
      table.d1[k][g] = categories[k].d1;
    }
    table.I[g] = I;
    table.J[g] = J;
  }
  return table;
}

// A point is the log likelihood, its derivative, I and J at one theta.
function pointAt(answers, theta) {
  const point = { theta, log: 0, d1: 0, I: 0, J: 0 };
  for (const { item, k } of answers) {
    const categories = item.curve(theta);
    const { I, J } = moments(categories);
    point.log += categories[k].log;
    point.d1 += categories[k].d1;
    point.I += I;
    point.J += J;
  }
  return point;
}

function pointsOnGrid(answers, { nodes }) {
  const points = nodes.map((theta) => ({ theta, log: 0, d1: 0, I: 0, J: 0 }));
  for (const { item, k } of answers) {
    const table = (item.table ??= tabulate(item, nodes));
    for (let g = 0; g < nodes.length; g++) {
      points[g].log += table.log[k][g];
      points[g].d1 += table.d1[k][g];
      points[g].I += table.I[g];
      points[g].J += table.J[g];
    }
  }
  return points;
}

// ---- Search ----

function bisect(at, gradient, low, high) {
  while (high - low > TOLERANCE) {
    const middle = (low + high) / 2;
    if (gradient(at(middle)) > 0) low = middle;
    else high = middle;
  }
  return at((low + high) / 2);
}

// Every point where the gradient falls through zero, from left to right.
function findPeaks({ at, points }, gradient) {
  const peaks = [];
  let rising = null;
  for (const point of points) {
    const value = gradient(point);
    if (value > 0) {
      rising = point;
    } else if (value < 0 && rising) {
      peaks.push(bisect(at, gradient, rising.theta, point.theta));
      rising = null;
    }
  }
  return peaks;
}

const highest = (list, height) => list.reduce((best, x) => (height(x) > height(best) ? x : best));

function simpson(f, from, to, step) {
  const n = 2 * Math.max(1, Math.ceil((to - from) / step));
  const h = (to - from) / n;
  let total = f(from) + f(to);
  for (let i = 1; i < n; i++) total += (i % 2 ? 4 : 2) * f(from + i * h);
  return (total * h) / 3;
}

// ---- Estimators ----

const logPosterior = (point, { mean, sd }) => point.log - 0.5 * ((point.theta - mean) / sd) ** 2;

function ml(person) {
  if (person.points.every((point) => point.d1 === 0)) return {};
  const ends = [person.at(-FAR), person.at(FAR)];
  const peaks = findPeaks(person, (point) => point.d1);
  const best = highest([...peaks, ...ends], (point) => point.log);
  if (ends.includes(best)) return { theta: best.theta * Infinity, se: Infinity };
  return { theta: best.theta, se: 1 / Math.sqrt(best.I) };
}

function posteriorMode(person, prior) {
  const modes = findPeaks(person, (point) => point.d1 - (point.theta - prior.mean) / prior.sd ** 2);
  const mode = highest(modes, (point) => logPosterior(point, prior));
  return { theta: mode.theta, se: 1 / Math.sqrt(mode.I + 1 / prior.sd ** 2) };
}

function eap(person, prior, grid) {
  const mode = posteriorMode(person, prior);
  const peak = logPosterior(person.at(mode.theta), prior);
  // Integrate between the nodes that enclose all of the mass.
  const matters = person.points.filter((point) => logPosterior(point, prior) > peak - 20);
  const core = [mode.theta, ...matters.map((point) => point.theta)];
  const [left, right] = [Math.min(...core), Math.max(...core)];
  const from = grid.nodes.findLast((x) => x < left) ?? left;
  const to = grid.nodes.find((x) => x > right) ?? right;
  const spacing = Math.min(2 * grid.step, mode.se / 2);
  let mass = 0;
  let first = 0;
  let second = 0;
  for (let theta = from; theta <= to; theta += spacing) {
    const weight = Math.exp(logPosterior(person.at(theta), prior) - peak);
    mass += weight;
    first += weight * (theta - mode.theta);
    second += weight * (theta - mode.theta) ** 2;
  }
  const shift = first / mass;
  return { theta: mode.theta + shift, se: Math.sqrt(second / mass - shift ** 2) };
}

function wle(person, prior, grid) {
  const warm = (point) => point.d1 + (point.I > 1e-280 ? point.J / (2 * point.I) : 0);
  const roots = findPeaks(person, warm);
  if (roots.length === 0) return {};
  const f = (theta) => warm(person.at(theta));
  const heights = [0];
  for (let i = 1; i < roots.length; i++) {
    heights.push(heights[i - 1] + simpson(f, roots[i - 1].theta, roots[i].theta, grid.step / 2));
  }
  const root = roots[heights.indexOf(Math.max(...heights))];
  return { theta: root.theta, se: 1 / Math.sqrt(root.I) };
}

// ---- Command line ----

const METHODS = new Map([['ml', ml], ['map', posteriorMode], ['eap', eap], ['wle', wle]]);

const format = (x) => (x === undefined || Number.isNaN(x) ? '' : String(Number(x.toPrecision(9))));

function main([method, bankPath, answersPath, scoresPath]) {
  const estimate = METHODS.get(method);
  if (!estimate || !scoresPath) throw new Error('usage: scorer.js ml|map|eap|wle BANK ANSWERS SCORES');
  const { items, prior } = readBank(bankPath);
  const grid = makeGrid(items);
  const score = (answers) => {
    if (answers.length === 0) return {};
    const person = { at: (theta) => pointAt(answers, theta), points: pointsOnGrid(answers, grid) };
    return estimate(person, prior, grid);
  };
  const seen = new Map(); // persons with the same answers share a score
  const lines = ['id,theta,se'];
  for (const row of readCsv(answersPath)) {
    const answers = readAnswers(row, items);
    const key = answers.map(({ item, k }) => `${item.name},${k}`).join();
    if (!seen.has(key)) seen.set(key, score(answers));
    const { theta, se } = seen.get(key);
    lines.push([row.get('id'), format(theta), format(se)].join());
  }
  fs.writeFileSync(scoresPath, lines.join('\n') + '\n');
}

try {
  main(process.argv.slice(2));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
