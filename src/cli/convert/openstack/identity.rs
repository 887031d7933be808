//! Projects, users, groups, roles and application credentials.

use super::common::REGION;
use crate::cli::convert::parts::{self, Target};
use crate::cli::convert::prelude::*;
use crate::clouds::openstack::RoleAssignment;

const IDENTITY: &[&str] =
    &["identity.openstack.crossplane.io/v1alpha1", "identity.openstack.m.crossplane.io/v1alpha1"];

/// Keystone's ids have no dashes.
const ID: IdFormat = IdFormat { translate: hex, ..UUID_AND_KEY };
const COMMON: Rule = All(&[Name, Text(&["description", "domainId"]), REGION]);

pub const PROJECT: Converter =
    converter(IDENTITY, ("ProjectV3", "Project"), "project").with_id(ID).with_rules(&[
        With(without_domain_as_parent),
        COMMON,
        Link("parentId", "Project"),
        Switch(&["enabled"]),
        Texts(&["tags"]),
        Unsupported(&["isDomain"]),
    ]);

pub const USER: Converter = converter(IDENTITY, ("UserV3", "User"), "user").with_id(ID).with_rules(&[
    COMMON,
    Link("defaultProjectId", "Project"),
    Switch(&["enabled"]),
    Flag(&["ignoreChangePasswordUponFirstUse", "ignorePasswordExpiry", "ignoreLockoutFailureAttempts"]),
    With(email),
    Block("passwordSecretRef", &[Text(&["name", "key"]), With(in_own_namespace)]),
    Unsupported(&["extra", "multiFactorAuthEnabled", "multiFactorAuthRule"]),
]);

pub const GROUP: Converter =
    converter(IDENTITY, ("GroupV3", "UserGroup"), "group").with_id(ID).with_rules(&[COMMON]);

pub const MEMBERSHIP: Converter = converter(IDENTITY, ("UserMembershipV3", ""), "membership")
    .converted_by(|source, it| {
        parts::convert_into_exact(
            source,
            it.rules,
            Target { kind: "UserGroup", link: "groupId", list: Some("userIds") },
        )
    })
    .with_rules(&[Parent("groupId", "UserGroup"), Parent("userId", "User"), REGION]);

const ASSIGNED: Rule = All(&[
    With(role),
    Link("userId", "User"),
    Link("groupId", "UserGroup"),
    Link("projectId", "Project"),
    Text(&["domainId"]),
    REGION,
]);

pub const ASSIGNMENT: Converter =
    converter(IDENTITY, ("RoleAssignmentV3", "RoleAssignment"), "role assignment")
        .with_id(IdFormat { translate: |id, _| RoleAssignment::id_from_terraform(id, false), ..UUID_AND_KEY })
        .renaming(&[("roleId", "role")])
        .with_rules(&[ASSIGNED]);

pub const INHERITED_ASSIGNMENT: Converter =
    converter(IDENTITY, ("InheritRoleAssignmentV3", "RoleAssignment"), "role assignment")
        .with_id(IdFormat { translate: |id, _| RoleAssignment::id_from_terraform(id, true), ..UUID_AND_KEY })
        .renaming(&[("roleId", "role")])
        .with_rules(&[ASSIGNED, With(|fields, _| fields.put("inherited", true))]);

pub const CREDENTIAL: Converter =
    converter(IDENTITY, ("ApplicationCredentialV3", "ApplicationCredential"), "application credential")
        .with_id(IdFormat { has_key: false, ..ID })
        .with_rules(&[
            Name,
            Text(&["description", "expiresAt"]),
            Texts(&["roles"]),
            Flag(&["unrestricted"]),
            List("accessRules", &[Text(&["service", "method", "path"])]),
            Dropped(
                "secretSecretRef",
                Level::Warning,
                "dropped; settle generates the secret of each credential that it makes",
            ),
            REGION,
        ]);

pub fn hex(id: &str, _: &Manifest) -> Option<String> {
    ([32, 64].contains(&id.len()) && id.bytes().all(|it| it.is_ascii_hexdigit()))
        .then(|| id.to_ascii_lowercase())
}

fn without_domain_as_parent(fields: &mut Fields, _: &Source) {
    if fields.peek("parentId") == fields.peek("domainId") || *fields.peek("parentId") == "default" {
        fields.discard("parentId", Level::Note, "dropped; it is the domain, so the project has no parent");
    }
}

fn email(fields: &mut Fields, _: &Source) {
    let mut extra = fields.text_map("extra");
    fields.put("email", extra.shift_remove("email"));
    fields.supply("extra", extra);
}

fn in_own_namespace(reference: &mut Fields, source: &Source) {
    match reference.text("namespace") {
        Some(own) if own == source.entry.namespace() => {
            reference.note("namespace", "dropped; it is the object's own")
        }
        Some(other) => reference
            .warn("namespace", format!("dropped; copy the Secret from {other:?} to the object's namespace")),
        None => {}
    }
}

/// settle has no kind for roles.
fn role(fields: &mut Fields, source: &Source) {
    take_observed(fields, source, "roleId");
    references::discard(fields, "roleId");
    let role = fields.text("roleId");
    fields.put("role", role);
}
