# The requests that Grafana sends for a dashboard with every variable at its default, and those that
# the rules amount to. One line each: name, route, form. Needs $until, and Prometheus's own list of
# rules in $rules.

def form: [to_entries[] | "\(.key | @uri)=\(.value | @uri)"] | join("&");
def expanded: gsub("\\$(cluster|pool|node)"; ".*") | gsub("\\$network"; "pod");

(.time.from | capture("^now-(?<hours>[0-9]+)h$").hours | tonumber * 3600) as $span
| {start: ($until - $span), "end": $until} as $range
| (
    ($rules[0].data.groups[].rules[] | [.name, "query", {query, time: $until}]),

    (.templating.list[] | select(.type == "query")
      | ["variable \(.name)", "series", $range + {"match[]": (.query | capture("\\((?<selector>.*), \\w+\\)$").selector | expanded)}]),

    (.panels[] | . as $panel | .targets[]?
      | {query: (.expr | expanded)} as $query
      | ["\($panel.title) \(.refId)"]
        + if .instant then ["query", $query + {time: $until}]
          else ["query_range", $query + $range + {step: ([60, $span / ($panel.maxDataPoints // 1000)] | max)}]
          end)
  )
| "\(.[0] | gsub("[^A-Za-z0-9:]+"; "_")) \(.[1]) \(.[2] | form)"
