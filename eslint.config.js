import js from "@eslint/js";

export default [
  { ignores: ["**/target/", "**/dist/", "**/.venv/"] },
  js.configs.recommended,
  {
    rules: {
      // tsc knows each folder's globals, and reports unknown names itself.
      "no-undef": "off",
      eqeqeq: "error",
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
