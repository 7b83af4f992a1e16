// The figures of an experiment. Outcomes count all that a user did; credit counts only what a list led to.

import { percent, short } from "../format.js";
import { money } from "../records.js";

export const METRICS = {
  conversion: { title: "Conversion", format: percent, outcome: true },
  revenue_per_user: { title: "Revenue per user", format: money, outcome: true },
  click_through: { title: "Click-through", format: percent },
  clicks_per_user: { title: "Clicks per user", format: short },
};
export const FIGURES = { ...METRICS, credited_conversion: { title: "Bought from a list", format: percent } };

export const meaning = ({ outcome }) => (outcome ? "all purchases" : "credited to lists");
