# The few kinds of panel and variable that the dashboards are made of.

def datasource: {type: "prometheus", uid: "${datasource}"};

def with_ref_ids: [to_entries[] | .value + {refId: ([65 + .key] | implode)}];
def instant($expr): {datasource: datasource, expr: $expr, instant: true, range: false};
# A round a minute gives no finer data.
def series($expr; $legend):
  {datasource: datasource, expr: $expr, legendFormat: $legend, range: true, interval: "1m"};

def property($id; $value): {id: $id, value: $value};
def unit($unit): property("unit"; $unit);
def override($name; $properties): {matcher: {id: "byName", options: $name}, properties: $properties};
def steps($base; $above):
  {mode: "absolute", steps: ([{color: $base, value: null}] + [$above[] | {value: .[0], color: .[1]}])};
def coloured($steps):
  [property("thresholds"; $steps), property("custom.cellOptions"; {type: "color-text"})];
def mapping($options): [{type: "value", options: $options}];
def pass_or_fail: mapping({"0": {text: "fails", color: "red"}, "1": {text: "passes", color: "green"}});
def level_colours: [
  property("mappings"; mapping({failure: {color: "red"}, warning: {color: "orange"}})),
  property("custom.cellOptions"; {type: "color-text"})
];
# Shows a code as its title in the catalogue.
def cause($titles):
  [property("mappings"; mapping($titles | map_values({text: .}))), property("custom.width"; 440)];

def panel($type; $title; $description; $targets): {
  type: $type,
  title: $title,
  description: $description,
  datasource: datasource,
  targets: ($targets | with_ref_ids),
  fieldConfig: {defaults: {}, overrides: []},
  options: {},
  gridPos: {w: 12, h: 8}
};
def size($width; $height): .gridPos = {w: $width, h: $height};
def when_empty($text): .fieldConfig.defaults.noValue = $text;
def column($name; $properties): .fieldConfig.overrides += [override($name; $properties)];
def sort_by_column($name; $descending): .options.sortBy = [{displayName: $name, desc: $descending}];

def row($title): {type: "row", title: $title, collapsed: false, panels: [], gridPos: {w: 24, h: 1}};

def stat($title; $description; $unit; $steps; $expr):
  panel("stat"; $title; $description; [instant($expr)])
  | .fieldConfig.defaults = {unit: $unit, decimals: 0, color: {mode: "thresholds"}, thresholds: $steps}
  | .options = {colorMode: "value", graphMode: "none", reduceOptions: {calcs: ["lastNotNull"]}}
  | size(4; 4);

def graph($title; $description; $unit; $targets):
  panel("timeseries"; $title; $description; $targets)
  | .fieldConfig.defaults = {unit: $unit, min: 0, color: {mode: "palette-classic"}}
  | .options = {
      legend: {showLegend: true, displayMode: "list", placement: "bottom", calcs: []},
      tooltip: {mode: "multi", sort: "desc"}
    };

def timeline($title; $description; $mappings; $targets):
  panel("state-timeline"; $title; $description; $targets)
  | .fieldConfig.defaults = {
      unit: "none",
      mappings: $mappings,
      color: {mode: "fixed", fixedColor: "text"},
      custom: {fillOpacity: 80}
    }
  | .options = {mergeValues: true, showValue: "never", legend: {showLegend: false}};

# One row for each set of `$labels`, and one column for each of `$columns`:
# {title, expr, unit, steps?}. A column without a title only supplies the rows.
def table($title; $description; $labels; $columns):
  panel("table"; $title; $description; [$columns[] | instant(.expr) + {format: "table"}])
  # Grafana names the value of a query after it only when there are several.
  | [.targets[].refId | if $columns | length > 1 then "Value #\(.)" else "Value" end] as $values
  | ([$values, $columns] | transpose) as $named
  | .transformations = [
      {id: "merge", options: {}},
      {id: "organize", options: {
        excludeByName: ({Time: true} + ([$named[] | select(.[1].title | not) | {(.[0]): true}] | add)),
        indexByName: ($labels + $values | to_entries | map({(.value): .key}) | add),
        renameByName: ({} + ([$named[] | select(.[1].title) | {(.[0]): .[1].title}] | add))
      }}
    ]
  | .fieldConfig.defaults = {color: {mode: "thresholds"}, thresholds: steps("text"; []), custom: {filterable: true}}
  | reduce ($columns[] | select(.title)) as $column (.;
      column($column.title; [unit($column.unit)] + ($column.steps | if . then coloured(.) else [] end)));

def datasource_variable: {type: "datasource", name: "datasource", label: "Data source", query: "prometheus"};
# The variable has the name of its label.
def variable($name; $title; $selector): {
  type: "query",
  name: $name,
  label: $title,
  datasource: datasource,
  query: "label_values(\($selector), \($name))",
  refresh: 2,
  sort: 1
};
# `.*` also matches series that lack the label, and keeps 5,000 names out of the query.
def or_all: . + {multi: true, includeAll: true, allValue: ".*", current: {text: "All", value: "$__all"}};

def shared_variables: [
  datasource_variable,
  (variable("cluster"; "Cluster"; "nodeprobe_build_info") | or_all),
  # Descending, so that `pod` is chosen before `host`.
  (variable("network"; "Network"; "nodeprobe_build_info{cluster=~\"$cluster\"}") | .sort = 2),
  (variable("pool"; "Pool"; "nodeprobe_node_info{cluster=~\"$cluster\"}") | or_all)
];
def node_variable: variable("node"; "Node"; "nodeprobe_node_info{cluster=~\"$cluster\", pool=~\"$pool\"}");

# Places panels from left to right, starting a new line when one is full.
def laid_out:
  reduce .[] as $panel ({x: 0, y: 0, bottom: 0, panels: []};
    (if .x + $panel.gridPos.w > 24 then .x = 0 | .y = .bottom else . end)
    | .panels += [$panel * {id: (.panels | length + 1), gridPos: {x, y}}]
    | .x += $panel.gridPos.w
    | .bottom = ([.bottom, .y + $panel.gridPos.h] | max))
  | .panels;

def dashboard($uid; $title; $description; $variables; $panels): {
  uid: $uid,
  title: $title,
  description: $description,
  tags: ["nodeprobe"],
  schemaVersion: 39,
  editable: false,
  graphTooltip: 1,
  refresh: "1m",
  time: {from: "now-1h", to: "now"},
  templating: {list: $variables},
  panels: ($panels | laid_out)
};
