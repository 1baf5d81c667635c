// A chart of risk against loss. The table beside it holds the same figures, under the same numbers.

import { h } from "./dom.js";
import { percent } from "./words.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [640, 330, 62, 616, 34, 276];

function ticks(values) {
  const most = Math.max(...values) || 0.01;
  const unit = 10 ** Math.floor(Math.log10(most / 5));
  const step = unit * [1, 2, 5, 10].find((times) => 5 * times * unit >= most);
  return Array.from({ length: Math.floor(most / step) + 2 }, (_, at) => at * step);
}

export function frontier(candidates, cost) {
  const points = candidates.map((each, at) => ({ ...each, number: at + 1 })).filter((each) => each.risk !== null);
  if (!points.length) return null;
  const [losses, risks] = [ticks(points.map((each) => each.loss)), ticks(points.map((each) => each.risk))];
  const x = (loss) => LEFT + ((RIGHT - LEFT) * loss) / losses.at(-1);
  const y = (risk) => BOTTOM - ((BOTTOM - TOP) * risk) / risks.at(-1);
  const tick = (share) => `${Number((100 * share).toPrecision(3))}%`;
  const best = points.filter((each) => each.frontier).sort((one, other) => one.loss - other.loss);
  const spot = (each) => `${x(each.loss).toFixed()},${y(each.risk).toFixed()}`;
  const spots = new Map(); // Candidates with equal figures share a point.
  for (const each of [...points.filter((other) => !other.frontier), ...best]) spots.set(spot(each), [...(spots.get(spot(each)) ?? []), each]);
  const chart = h("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Risk against loss, as in the table below" },
    risks.map((risk) => [
      h("line", { x1: LEFT, x2: RIGHT, y1: y(risk), y2: y(risk) }),
      h("text.end", { x: LEFT - 14, y: y(risk) + 4 }, tick(risk))]),
    losses.map((loss) => h("text.middle", { x: x(loss), y: BOTTOM + 24 }, tick(loss))),
    h("text", { x: 0, y: 14 }, "Average chance of picking the right patient"),
    h("text.middle", { x: (LEFT + RIGHT) / 2, y: HEIGHT - 6 }, cost),
    h("polyline", { points: best.map(spot).join(" ") }),
    [...spots.values()].map(([each, ...alike]) => h(each.frontier ? "g.best" : "g.beaten",
      h("title", `${each.name}: risk ${percent(each.risk)}, loss ${percent(each.loss, 2)}`),
      h("circle", { cx: x(each.loss), cy: y(each.risk), r: 10 }),
      h("text.middle", { x: x(each.loss), y: y(each.risk) + 4 }, each.number),
      alike.length > 0 && h("text.middle.also", { x: x(each.loss), y: y(each.risk) - 15 }, `and ${alike.map((other) => other.number).join(", ")}`))));
  return h("figure", chart, h("figcaption",
    "Lower and further left is better. Filled points are the frontier: no other candidate beats them on both counts."));
}
