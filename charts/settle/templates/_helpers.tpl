{{- define "settle.fullname" -}}
{{- $derived := ternary .Release.Name (printf "%s-settle" .Release.Name) (contains "settle" .Release.Name) -}}
{{- $name := .Values.fullnameOverride | default $derived | trunc 63 | trimSuffix "-" -}}
{{- if not (regexMatch "^[a-z][-a-z0-9]*$" $name) -}}
{{- fail (printf "%s cannot name a Service, which begins with a letter and has no dot; set fullnameOverride" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{/* Releases of one name may live in several namespaces, and must not share a ClusterRole or its binding. */}}
{{- define "settle.clusterName" -}}
{{ include "settle.fullname" . }}.{{ .Release.Namespace }}
{{- end -}}

{{/* Takes a duration such as 1m30s. */}}
{{- define "settle.milliseconds" -}}
{{- $units := dict "ms" 1 "s" 1000 "m" 60000 "h" 3600000 -}}
{{- $sum := 0 -}}
{{- range regexFindAll "[0-9]+[a-z]+" . -1 -}}
{{- $sum = regexFind "[0-9]+" . | atoi | mul (get $units (regexFind "[a-z]+" .)) | add $sum -}}
{{- end -}}
{{- $sum -}}
{{- end -}}

{{/* A number as text, in which 0 is not empty. A value that is absent, as under --reuse-values, stays so. */}}
{{- define "settle.count" -}}
{{- if not (kindIs "invalid" .) }}{{ int64 . }}{{ end -}}
{{- end -}}

{{- define "settle.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (include "settle.fullname" .) -}}
{{- end -}}

{{- define "settle.selectorLabels" -}}
app.kubernetes.io/name: settle
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "settle.labels" -}}
{{ include "settle.selectorLabels" . }}
app.kubernetes.io/component: operator
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* For what lives beside the Pods. It ends in the labels, so that more can follow. */}}
{{- define "settle.metadata" -}}
name: {{ include "settle.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "settle.labels" . | nindent 2 }}
{{- end -}}

{{- define "settle.image" -}}
{{- if .Values.image.digest -}}
{{ .Values.image.repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end -}}

{{/* The clouds that are on, with commas between them. */}}
{{- define "settle.clouds" -}}
{{- $on := list -}}
{{- range $cloud, $isOn := .Values.clouds -}}
{{- if $isOn }}{{ $on = append $on $cloud }}{{ end -}}
{{- end -}}
{{- join "," $on | required "every cloud is switched off; set one of clouds.* to true" -}}
{{- end -}}

{{/* OpenStack's services that are on, with commas between them. Empty is all, as under --reuse-values from a chart without them. */}}
{{- define "settle.openstackServices" -}}
{{- $on := list -}}
{{- range $service, $isOn := .Values.openstackServices -}}
{{- if $isOn }}{{ $on = append $on $service }}{{ end -}}
{{- end -}}
{{- if and .Values.clouds.openstack (has false (values (.Values.openstackServices | default dict))) -}}
{{- join "," $on | required "every one of openstackServices is switched off; set one to true, or clouds.openstack to false" -}}
{{- end -}}
{{- end -}}

{{/* The names of one cloud's CRDs that are on, with commas between them. Takes `root` and `cloud`. */}}
{{- define "settle.crdNames" -}}
{{- $services := include "settle.openstackServices" .root -}}
{{- $names := list -}}
{{- range $path, $file := .root.Subcharts.crds.Files.Glob (printf "files/*.%s.settle.dev.yaml" .cloud) -}}
{{- $service := toString $file | trunc 1000 | regexFind "settle.dev/service: [-a-z]+" | trimPrefix "settle.dev/service: " -}}
{{- if or (not $services) (not $service) (has $service (splitList "," $services)) -}}
{{- $names = base $path | trimSuffix ".yaml" | append $names -}}
{{- end -}}
{{- end -}}
{{- join "," $names -}}
{{- end -}}

{{/*
One rule per cloud, for the kinds whose CRDs the chart carries, so a new kind needs no edit here.
Takes `root`, `verbs`, `scope` (Namespaced or Cluster), and optionally `suffix`, for a subresource.
*/}}
{{- define "settle.rulesForKinds" -}}
{{- range $cloud := include "settle.clouds" .root | splitList "," }}
- apiGroups: [{{ $cloud }}.settle.dev]
  verbs: [{{ $.verbs }}]
  resources:
    {{- range include "settle.crdNames" (dict "root" $.root "cloud" $cloud) | splitList "," }}
    {{- $plural := splitList "." . | first }}
    {{- if eq (eq $plural "clusterproviderconfigs") (eq $.scope "Cluster") }}
    - {{ $plural }}{{ $.suffix | default "" }}
    {{- end }}
    {{- end }}
{{- end }}
{{- end -}}

{{/* Takes `root`, the binding's `kind`, `name` and `namespace`, and the `roleKind` of the role of that name. */}}
{{- define "settle.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "settle.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .roleKind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "settle.serviceAccountName" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end -}}
