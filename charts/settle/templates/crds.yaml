{{- /* Helm never upgrades what is in a chart's crds/, so these are templates. Their own annotations keep them. */}}
{{- if .Values.crds.install }}
{{ .Files.Get "files/crds/disruptionbudgets.settle.dev.yaml" }}
{{- range $cloud := include "settle.clouds" . | splitList "," }}
{{- range $path, $_ := $.Files.Glob (printf "files/crds/*.%s.settle.dev.yaml" $cloud) }}
{{ $.Files.Get $path }}
{{- end }}
{{- end }}
{{- end }}
