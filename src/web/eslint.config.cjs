// `scripts/lint web` runs this, with NODE_PATH naming the packages that it has installed.
const js = require("@eslint/js");

const PARSES_MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"];

module.exports = [
  js.configs.recommended,
  {
    files: ["page/*.js"],
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      "no-undef": "off", // tsc knows the browser's names
      "no-restricted-properties": ["error", ...PARSES_MARKUP.map((property) => ({ property, message: "Use dom.js." }))],
      "max-lines-per-function": ["error", 60],
      eqeqeq: "error",
      "no-console": "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
