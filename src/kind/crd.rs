//! Builds every CustomResourceDefinition, from the types that settle reads and writes.
//!
//! No rule compares an object with its earlier version. A tool that forces an apply answers such a refusal by deleting
//! the object, and so its resource.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::schema::{OptionalEnum, StructuralSchemaRewriter};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::AddNullable;
use serde_json::{Value, json};

use super::{Cloud, Kind};
use crate::api::{
    BUDGET, BudgetSpec, BudgetStatus, ClusterConfigSpec, ConfigKind, ConfigSpec, ConfigStatus, Spec, Status,
    VERSION, api_resource,
};

pub type Built = Result<CustomResourceDefinition, serde_json::Error>;

pub fn of_kind<K: Kind>() -> Built {
    let mut spec = schema::<Spec<K::Spec>>();
    allow_blank_choices(&mut spec["properties"]["forProvider"]);
    check_ignore_drift(&mut spec);
    let at_provider = |heading, field| column(heading, &format!(".status.atProvider.{field}"));
    let mut columns = vec![at_provider("STATE", "state")];
    columns.extend(K::INFO.columns.iter().map(|(heading, field)| at_provider(heading, field)));
    columns.push(at_provider("ID", "id"));
    let mut crd = build(Parts {
        group: K::Cloud::GROUP,
        kind: K::INFO.kind,
        description: K::INFO.description,
        scope: "Namespaced",
        spec,
        status: schema::<Status<K::Details>>(),
        columns,
    })?;
    // The chart chooses by it.
    let service = Some(K::INFO.service).filter(|it| !it.is_empty());
    crd.metadata
        .labels
        .get_or_insert_default()
        .extend(service.map(|it| ("settle.dev/service".to_owned(), it.to_owned())));
    Ok(crd)
}

pub fn of_config<C: Cloud>(kind: ConfigKind) -> Built {
    let (scope, description, mut spec) = match kind {
        ConfigKind::ProviderConfig => (
            "Namespaced",
            "Credentials for the objects of one namespace.",
            schema::<ConfigSpec<C::Settings>>(),
        ),
        ConfigKind::ClusterProviderConfig => (
            "Cluster",
            "Credentials that several namespaces share.",
            schema::<ClusterConfigSpec<C::Settings>>(),
        ),
    };
    let may_inject = C::HAS_INJECTED_IDENTITY && kind == ConfigKind::ClusterProviderConfig;
    limit_sources(&mut spec["properties"]["credentials"], may_inject);
    let (status, columns) = (schema::<ConfigStatus>(), vec![column("ACCOUNT", ".status.account")]);
    build(Parts { group: C::GROUP, kind: kind.name(), description, scope, spec, status, columns })
}

pub fn of_budget() -> Built {
    let count = |field: &str| json!({"name": field.to_uppercase(), "type": "integer", "jsonPath": format!(".status.{field}")});
    let counts = ["limit", "done", "running", "waiting", "failed"].map(count);
    build(Parts {
        group: BUDGET.0,
        kind: BUDGET.1,
        description: "Limits how many resources are disrupted at once, and when, and halts a rollout that fails.",
        scope: "Namespaced",
        spec: schema::<BudgetSpec>(),
        status: schema::<BudgetStatus>(),
        columns: counts.into_iter().chain([column("NEXT WINDOW", ".status.nextWindow")]).collect(),
    })
}

fn limit_sources(credentials: &mut Value, may_inject: bool) {
    if may_inject {
        credentials["x-kubernetes-validations"] = json!([{
            "rule": "has(self.secretRef) != (self.?source.orValue('Secret') == 'InjectedIdentity')",
            "message": "set either secretRef or source: InjectedIdentity",
        }]);
    } else if let Some(fields) = credentials["properties"].as_object_mut() {
        fields.remove("source");
        credentials["required"] = json!(["secretRef"]);
    }
}

struct Parts {
    group: &'static str,
    kind: &'static str,
    description: &'static str,
    scope: &'static str,
    spec: Value,
    status: Value,
    columns: Vec<Value>,
}

fn build(Parts { group, kind, description, scope, spec, mut status, columns }: Parts) -> Built {
    // Helm and Flux take an object with no status for a ready one.
    status["default"] = json!({"observedGeneration": -1});
    let condition =
        |heading, name, field| column(heading, &format!(".status.conditions[?(@.type=='{name}')].{field}"));
    let mut message = condition("MESSAGE", "Ready", "message");
    message["priority"] = 1.into();
    let leading = [
        condition("READY", "Ready", "status"),
        condition("SYNCED", "Synced", "status"),
        condition("REASON", "Ready", "reason"),
    ];
    let age = json!({"name": "AGE", "type": "date", "jsonPath": ".metadata.creationTimestamp"});
    let plural = &api_resource(group, kind).plural;
    let root = json!({
        "description": description,
        "type": "object",
        "required": ["spec"],
        "properties": {"spec": spec, "status": status},
    });
    serde_json::from_value(json!({
        "metadata": {
            "name": format!("{plural}.{group}"),
            "labels": {"app.kubernetes.io/name": "settle", "app.kubernetes.io/component": "api"},
            // Deleting a CRD deletes its objects, and leaves their resources unmanaged. No tool may do that in passing.
            "annotations": {
                "helm.sh/resource-policy": "keep",
                "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
                "kustomize.toolkit.fluxcd.io/prune": "disabled",
            },
        },
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural, "singular": kind.to_lowercase(), "categories": ["settle"]},
            "scope": scope,
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": leading.into_iter().chain(columns).chain([age, message]).collect::<Vec<_>>(),
                "schema": {"openAPIV3Schema": root},
            }],
        },
    }))
}

fn column(heading: &str, path: &str) -> Value {
    json!({"name": heading, "type": "string", "jsonPath": path})
}

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let settings = settings.with_transform(AddNullable::default()).with_transform(StructuralSchemaRewriter);
    let mut schema =
        settings.with_transform(OptionalEnum).into_generator().into_root_schema_for::<T>().to_value();
    each_schema(&mut schema, &|node| {
        // The API server drops a null unless its field is nullable. Null then simply means absent, also in CEL.
        node.remove("nullable");
        node.remove("title");
        if node.get("default").is_some_and(Value::is_null) {
            node.remove("default");
        }
        if let Some(Value::Array(choices)) = node.get_mut("enum") {
            choices.retain(|choice| !choice.is_null());
        }
        // Kubernetes warns of a format that it does not know.
        if node.get("format").is_some_and(|format| format == "uint32") {
            node.insert("format".into(), "int64".into());
            node.entry("maximum").or_insert(u32::MAX.into());
        }
        if let Some(Value::String(description)) = node.get_mut("description") {
            *description = description.replace('\n', " ");
        }
    });
    schema
}

fn each_schema(schema: &mut Value, visit: &dyn Fn(&mut serde_json::Map<String, Value>)) {
    let Some(node) = schema.as_object_mut() else { return };
    visit(node);
    for (name, child) in node {
        match (name.as_str(), child) {
            ("properties", Value::Object(fields)) => {
                fields.values_mut().for_each(|field| each_schema(field, visit))
            }
            ("items" | "additionalProperties", child) => each_schema(child, visit),
            _ => {}
        }
    }
}

/// `""` means unmanaged (G10), so an optional field with fixed choices has to accept it too.
fn allow_blank_choices(for_provider: &mut Value) {
    each_schema(for_provider, &|node| {
        let required = node.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
        let fields = node.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
        for (_, field) in fields.filter(|(name, _)| !required.iter().any(|it| it == name.as_str())) {
            let choices = field.get_mut("enum").and_then(Value::as_array_mut);
            if let Some(choices) = choices.filter(|it| it.iter().any(Value::is_string)) {
                choices.push("".into());
            }
        }
    });
}

/// A mistyped entry would otherwise do nothing, in silence. `flavor` stands for `flavorId` and `flavorName`.
fn check_ignore_drift(spec: &mut Value) {
    let fields = spec["properties"]["forProvider"]["properties"].as_object().into_iter().flatten();
    let mut names: Vec<&str> =
        fields.flat_map(|(name, _)| [name, name.strip_suffix("Id").unwrap_or(name)]).collect();
    names.sort_unstable();
    names.dedup();
    let pattern = format!(r"^({})(\..+)?$", names.join("|"));
    spec["properties"]["ignoreDrift"]["items"]["pattern"] = pattern.into();
}
