import css from "@eslint/css";
import js from "@eslint/js";

export default [
  { ignores: ["**/target/", "**/dist/", "**/.venv/"] },
  {
    files: ["**/*.js"],
    rules: {
      ...js.configs.recommended.rules,
      // tsc knows each folder's globals, and reports unknown names itself.
      "no-undef": "off",
      eqeqeq: "error",
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    files: ["**/*.css"],
    plugins: { css },
    language: "css/css",
    rules: {
      ...css.configs.recommended.rules,
      // The console's sheets share the variables of the first.
      "css/no-invalid-properties": ["error", { allowUnknownVariables: true }],
      // `[hidden]` needs it.
      "css/no-important": "off",
      // A browser that lacks one of these only draws the page more plainly.
      "css/use-baseline": ["error", {
        available: "newly",
        allowProperties: ["accent-color", "field-sizing", "resize", "user-select"],
      }],
    },
  },
];
