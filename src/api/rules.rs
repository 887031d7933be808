//! Admission rules that several kinds share.

use kube::core::Rule;

const NOT_A_NETWORK: &str = "write an address or a CIDR block, such as 203.0.113.0/24";

pub fn network() -> Rule {
    Rule::new("isIP(self) || isCIDR(self)").message(NOT_A_NETWORK)
}

pub fn network_or_blank() -> Rule {
    Rule::new("self == '' || isIP(self) || isCIDR(self)").message(NOT_A_NETWORK)
}

pub fn networks() -> Rule {
    Rule::new("self.all(it, isIP(it) || isCIDR(it))").message(NOT_A_NETWORK)
}

pub fn address() -> Rule {
    Rule::new("self == '' || isIP(self)").message("write an IP address, such as 192.0.2.10")
}

pub fn cidr() -> Rule {
    Rule::new("self == '' || isCIDR(self)").message("write a CIDR block, such as 192.0.2.0/24")
}

pub fn duration() -> Rule {
    Rule::new("self.matches('^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$')")
        .message("write a duration with its units, such as 30s, 10m or 1h30m")
}

/// `suffix` is a pattern for what may follow.
pub fn time_of_day(suffix: &str) -> Rule {
    Rule::new(format!("self.matches('^(([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]{suffix})?$')"))
        .message("write a time with its seconds, such as 03:00:00")
}

/// CEL for a text field that is neither absent nor blank.
fn is_set(field: &str) -> String {
    format!("(self.?{field}.orValue('') != '')")
}

/// `field` or its twin `fieldRef`, and not both.
pub fn id_or_ref(field: &str) -> Rule {
    let message = format!("set either {field} or {field}Ref");
    Rule::new(format!("{} != has(self.{field}Ref)", is_set(field))).message(message.as_str())
}

pub fn not_both_id_and_ref(field: &str) -> Rule {
    let message = format!("{field} and {field}Ref are both set; keep only one, so that they cannot disagree");
    Rule::new(format!("!({} && has(self.{field}Ref))", is_set(field))).message(message.as_str())
}

/// CEL for how many of `fields` are set. By their names, they are references, switches or text.
fn count_set(fields: &[&str]) -> String {
    let test = |field: &&str| match field.strip_prefix("no") {
        _ if field.ends_with("Ref") => format!("has(self.{field})"),
        Some(rest) if rest.starts_with(char::is_uppercase) => format!("self.?{field}.orValue(false)"),
        _ => is_set(field),
    };
    Vec::from_iter(fields.iter().map(|field| format!("({} ? 1 : 0)", test(field)))).join(" + ")
}

pub fn at_most_one(fields: &[&str]) -> Rule {
    let message = format!("set at most one of {}", fields.join(", "));
    Rule::new(format!("{} <= 1", count_set(fields))).message(message.as_str())
}

pub fn at_least_one(fields: &[&str]) -> Rule {
    let message = format!("set one of {}", fields.join(", "));
    Rule::new(format!("{} >= 1", count_set(fields))).message(message.as_str())
}

pub fn exactly_one(fields: &[&str]) -> Rule {
    let message = format!("set exactly one of {}", fields.join(", "));
    Rule::new(format!("{} == 1", count_set(fields))).message(message.as_str())
}

/// For a reference through which an object changes its target.
pub fn same_namespace() -> Rule {
    Rule::new("!has(self.__namespace__) || self.__namespace__ == ''").message(
        "this changes the object that it names, and sharing grants only use; remove namespace, and put both \
         objects into the same one",
    )
}

/// For a description that also carries the owner mark.
pub fn no_mark_in_text() -> Rule {
    Rule::new("!self.contains('[settle:')")
        .message("[settle:…] is the owner mark, which settle adds itself; remove it")
}

/// For a map that also carries the owner mark.
pub fn leaves_the_mark_alone() -> Rule {
    Rule::new("!('settle-owner' in self)").message("the key settle-owner is settle's own; remove it")
}
