import js from "@eslint/js";

export default [
  { ignores: ["**/target/"] },
  js.configs.recommended,
  {
    // These files are joined into one script. tsc checks the names that they share.
    files: ["crates/report/src/html/*.js"],
    languageOptions: { sourceType: "script" },
    rules: {
      "no-undef": "off",
      eqeqeq: "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Users' text must stay text: build nodes with element().",
        })),
      ],
    },
  },
];
