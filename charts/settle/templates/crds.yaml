{{- /* Helm never upgrades what is in a chart's crds/, so these are templates. Their own annotations keep them. */}}
{{- if .Values.crds.install }}
{{- $files := .Subcharts.crds.Files }}
{{ $files.Get "files/disruptionbudgets.settle.dev.yaml" }}
{{- range $cloud := include "settle.clouds" . | splitList "," }}
{{- range include "settle.crdNames" (dict "root" $ "cloud" $cloud) | splitList "," }}
{{ $files.Get (printf "files/%s.yaml" .) }}
{{- end }}
{{- end }}
{{- end }}
