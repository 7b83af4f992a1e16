// All that the playground's controls have set. It lives in the address, so a reload or a link brings it back.

const ROUTES = ["recommend", "similar", "trending"];

const blank = () => ({
  user: "",
  added: [],
  weights: {}, // by an interest's label, since its number holds for one history and one model only
  route: "recommend",
  item: "",
  extra: "",
  on: "",
  // The placement being edited.
  name: "",
  revision: 0,
  public: false,
  defaults: {},
  rules: [],
});

export const playgroundLink = (state) => `#playground?${parametersOf({ ...blank(), ...state })}`;

export function readState(parameters) {
  const state = blank();
  for (const [name, usual] of Object.entries(state)) {
    try {
      const value = typeof usual === "string" ? parameters.get(name) : JSON.parse(parameters.get(name));
      if (value?.constructor === usual.constructor) state[name] = value;
    } catch {
      // A link that was cut short still gives the parts before the cut.
    }
  }
  // The playground posts to this route with the visitor's key, and anyone can write a link.
  if (!ROUTES.includes(state.route)) state.route = ROUTES[0];
  return state;
}

function parametersOf(state) {
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const given = Object.entries(blank()).filter(([name, usual]) => text(state[name]) !== text(usual));
  return new URLSearchParams(given.map(([name]) => [name, text(state[name])]));
}

/** Nothing, an empty list and an empty object all leave the default unset. */
export function setDefault(state, name, value) {
  const isEmpty = value == null || (typeof value === "object" && !Object.keys(value).length);
  if (isEmpty) delete state.defaults[name];
  else state.defaults[name] = value;
}
