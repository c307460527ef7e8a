import typescript from "typescript-eslint";

export default [
  { ignores: ["dist/", "src/generated/", "eslint.config.js"] },
  ...typescript.configs.recommendedTypeChecked,
  { languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } } },
];
