// Checks dashboards against Grafana's own types: the dashboard's, and each panel's options.
// Usage: node validate.cjs FILE...   Prints one line for each error.
const fs = require("node:fs");
const path = require("node:path");
const Ajv = require("ajv");
const { createGenerator } = require("ts-json-schema-generator");

const raw = path.join(path.dirname(require.resolve("@grafana/schema")), "../types/raw");
const dashboardTypes = path.join(raw, "dashboard/x/types.gen.d.ts");
const panelTypes = (type) => path.join(raw, "composable", type.replace("-", ""), "panelcfg/x/types.gen.d.ts");

const generators = new Map();
function schemaOf(file, type) {
  if (!generators.has(file)) generators.set(file, createGenerator({ path: file, skipTypeCheck: true }));
  return generators.get(file).createSchema(type);
}

// Grafana fills in the options that a panel leaves out.
const optional = (schema) =>
  JSON.parse(JSON.stringify(schema, (key, value) => (key === "required" && Array.isArray(value) ? undefined : value)));

function check(where, schema, value) {
  const ajv = new Ajv({ strict: false, allErrors: true });
  if (ajv.validate(schema, value)) return;
  for (const error of ajv.errors) {
    console.log(`${where}${error.instancePath}: ${error.message} ${JSON.stringify(error.params)}`);
  }
  process.exitCode = 1;
}

for (const file of process.argv.slice(2)) {
  const dashboard = JSON.parse(fs.readFileSync(file, "utf8"));
  check(file, schemaOf(dashboardTypes, "Dashboard"), dashboard);
  for (const panel of dashboard.panels.filter((panel) => panel.type !== "row")) {
    const where = `${file}, "${panel.title}", `;
    const types = panelTypes(panel.type);
    if (!fs.existsSync(types)) {
      console.log(`${where}${panel.type} is not a core panel`);
      process.exitCode = 1;
      continue;
    }
    check(`${where}options`, optional(schemaOf(types, "Options")), panel.options);
    const custom = panel.fieldConfig.defaults.custom;
    if (custom) check(`${where}custom`, optional(schemaOf(types, "FieldConfig")), custom);
  }
}
