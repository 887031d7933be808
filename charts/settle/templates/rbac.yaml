{{- if .Values.rbac.create }}
{{- $name := include "settle.fullname" . }}
{{- $wide := include "settle.clusterName" . }}
{{- $verbs := "get, list, watch, patch" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $wide }}.objects
  labels:
    {{- include "settle.labels" . | nindent 4 }}
rules:
  {{- include "settle.rulesForKinds" (dict "root" . "scope" "Namespaced" "verbs" $verbs) | trim | nindent 2 }}
  {{- include "settle.rulesForKinds" (dict "root" . "scope" "Namespaced" "verbs" "patch" "suffix" "/status") | trim | nindent 2 }}
  - apiGroups: [settle.dev]
    verbs: [get, list, watch]
    resources: [disruptionbudgets]
  - apiGroups: [settle.dev]
    verbs: [patch]
    resources: [disruptionbudgets/status]
  # settle deletes no Secret, but a cluster may ask for that right before it lets the owner of one be changed.
  - apiGroups: [""]
    verbs: [get, list, watch, patch, create, update, delete]
    resources: [secrets]
  - apiGroups: [events.k8s.io]
    verbs: [create, patch]
    resources: [events]
  {{- if .Values.namespaces }}
  # settle keeps a copy of its RoleBinding, which outlasts the deletion of the namespace. RBAC cannot limit a create to
  # one name, but lets nobody grant more than they have. Setting an owner takes the right to delete.
  - apiGroups: [rbac.authorization.k8s.io]
    verbs: [create]
    resources: [rolebindings]
  - apiGroups: [rbac.authorization.k8s.io]
    verbs: [get]
    resources: [rolebindings]
    resourceNames: [{{ $wide }}.objects]
  - apiGroups: [rbac.authorization.k8s.io]
    verbs: [get, patch, delete]
    resources: [rolebindings]
    resourceNames: [{{ $wide }}.objects.teardown]
  {{- end }}
{{- range uniq (.Values.namespaces | default list) }}
{{- include "settle.binding" (dict "root" $ "kind" "RoleBinding" "roleKind" "ClusterRole" "name" (print $wide ".objects") "namespace" .) }}
{{- else }}
{{- include "settle.binding" (dict "root" . "kind" "ClusterRoleBinding" "roleKind" "ClusterRole" "name" (print $wide ".objects")) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $wide }}.cluster
  labels:
    {{- include "settle.labels" . | nindent 4 }}
rules:
  {{- include "settle.rulesForKinds" (dict "root" . "scope" "Cluster" "verbs" $verbs) | trim | nindent 2 }}
  {{- include "settle.rulesForKinds" (dict "root" . "scope" "Cluster" "verbs" "patch" "suffix" "/status") | trim | nindent 2 }}
  # An object that goes because its CRD does keeps its resource.
  - apiGroups: [apiextensions.k8s.io]
    verbs: [get]
    resources: [customresourcedefinitions]
    resourceNames:
      {{- range $cloud := include "settle.clouds" . | splitList "," }}
      {{- range include "settle.crdNames" (dict "root" $ "cloud" $cloud) | splitList "," }}
      - {{ . }}
      {{- end }}
      {{- end }}
  - apiGroups: [""]
    verbs: [get]
    resources: [namespaces]
    {{- with .Values.namespaces }}
    resourceNames: {{ append . "kube-system" | uniq | toJson }}
    {{- end }}
{{- include "settle.binding" (dict "root" . "kind" "ClusterRoleBinding" "roleKind" "ClusterRole" "name" (print $wide ".cluster")) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "settle.metadata" . | nindent 2 }}
rules:
  # RBAC cannot limit a create to one name.
  - apiGroups: [coordination.k8s.io]
    verbs: [create]
    resources: [leases]
  - apiGroups: [coordination.k8s.io]
    verbs: [get, update]
    resources: [leases]
    resourceNames: [{{ $name }}]
  {{- if .Values.namespaces }}
  # For the Secrets of ClusterProviderConfigs.
  - apiGroups: [""]
    verbs: [get, patch]
    resources: [secrets]
  {{- end }}
{{- include "settle.binding" (dict "root" . "kind" "RoleBinding" "roleKind" "Role" "name" $name "namespace" .Release.Namespace) }}
{{- end }}
