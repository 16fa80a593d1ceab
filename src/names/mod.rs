//! Names as people type them, made into the one form that the rest of the program knows. Each error says what to write.

pub mod selector;

use crate::plan::AlsoDelete;
use crate::plan::ownership::is_cluster_name;
use std::collections::BTreeSet;

/// The longest list of namespaces, zones or `AlsoDelete` entries.
pub const LONGEST_LIST: usize = 200;

/// A name, and where it lies if it was given as an ARN.
#[derive(Clone, Debug, PartialEq)]
pub struct Named {
    pub name: String,
    pub arn: Option<String>,
    pub region: Option<String>,
    pub account: Option<String>,
}

impl Named {
    /// Takes `arn:<partition>:<service>:<region>:<account>:<kind>/<name>[/…]`, or else the text as the name.
    pub fn parse(text: &str, kind: &str) -> Self {
        let text = text.trim();
        let place = |part: &str| (!part.is_empty()).then(|| part.to_ascii_lowercase());
        if let [arn, _, _, region, account, resource] = text.splitn(6, ':').collect::<Vec<_>>()[..]
            && let [found, name, ..] = resource.split('/').collect::<Vec<_>>()[..]
            && arn.eq_ignore_ascii_case("arn")
            && found.eq_ignore_ascii_case(kind)
        {
            return Self { name: name.into(), arn: Some(text.into()), region: place(region), account: place(account) };
        }
        Self { name: text.into(), arn: None, region: None, account: None }
    }

    /// An ARN of another Region or account must never select a namesake here.
    pub fn within(&self, region: &str, account: &str) -> Result<&str, String> {
        match [(&self.region, region), (&self.account, account)]
            .into_iter()
            .find(|(given, here)| given.as_ref().is_some_and(|it| it != here))
        {
            Some((given, here)) => Err(format!(
                "the ARN of {} is in {}, and this runs in {here}",
                self.name,
                given.as_deref().unwrap_or_default()
            )),
            None => Ok(&self.name),
        }
    }
}

fn is_made_of(text: &str, longest: usize, punctuation: &str) -> bool {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || punctuation.contains(letter);
    text.len() <= longest && text.starts_with(|first: char| first.is_ascii_alphanumeric()) && text.chars().all(allowed)
}

fn refuse<T>(text: &str, what: &str) -> Result<T, String> {
    let shown: String = text.trim().chars().take(120).collect();
    Err(format!("'{}' is not {what}", printable(&shown)))
}

pub fn cluster(text: &str) -> Result<Named, String> {
    let named = Named::parse(text, "cluster");
    match is_cluster_name(&named.name) {
        true => Ok(named),
        false => {
            refuse(text, "a cluster's name or ARN. A name has up to 100 letters, digits, hyphens, underscores and dots")
        }
    }
}

pub fn stack(text: &str) -> Result<Named, String> {
    let named = Named::parse(text, "stack");
    if is_made_of(&named.name, 128, "-") { Ok(named) } else { refuse(text, "a stack's name or ARN") }
}

/// An id such as `vpc-0a41…`. `kind` is its name in an ARN.
pub fn ec2_id(text: &str, prefix: &str, kind: &str) -> Result<Named, String> {
    let mut named = Named::parse(text, kind);
    named.name.make_ascii_lowercase();
    let digits = named.name.strip_prefix(prefix).and_then(|rest| rest.strip_prefix('-'));
    match digits.is_some_and(|digits| matches!(digits.len(), 8 | 17) && digits.chars().all(|it| it.is_ascii_hexdigit()))
    {
        // A shared VPC's ARN bears its owner's account.
        true => Ok(Named { account: None, ..named }),
        false => refuse(text, &format!("an id such as {prefix}-0123456789abcdef0")),
    }
}

pub fn vpc(text: &str) -> Result<Named, String> {
    ec2_id(text, "vpc", "vpc")
}

pub fn zone(text: &str) -> Result<String, String> {
    let id = text.trim().to_ascii_uppercase();
    let id = id.rsplit_once("HOSTEDZONE/").map_or(&*id, |(_, id)| id);
    if is_made_of(id, 32, "") {
        Ok(id.into())
    } else {
        refuse(text, "a hosted zone's id, such as Z0123456789ABCDEFGHIJ")
    }
}

pub fn namespace(text: &str) -> Result<String, String> {
    let name = text.trim().to_ascii_lowercase();
    match is_made_of(&name, 63, "-") && !name.ends_with('-') {
        true => Ok(name),
        false => refuse(text, "a namespace. A name has up to 63 letters, digits and hyphens"),
    }
}

pub fn role(text: &str) -> Result<String, String> {
    let is_role = Named::parse(text, "role").account.is_some() && is_made_of(text.trim(), 2048, ":/+=,.@_-");
    if is_role {
        Ok(text.trim().into())
    } else {
        refuse(text, "a role's ARN, such as arn:aws:iam::111122223333:role/admin")
    }
}

/// Each text may itself be a list, with commas or line breaks between its items.
pub fn list<'a>(
    texts: impl IntoIterator<Item = &'a str>,
    item: impl Fn(&str) -> Result<String, String>,
) -> Result<BTreeSet<String>, String> {
    let items = texts.into_iter().flat_map(|text| text.split([',', '\n'])).filter(|item| !item.trim().is_empty());
    let items = items.map(item).collect::<Result<BTreeSet<_>, _>>()?;
    if items.len() <= LONGEST_LIST { Ok(items) } else { Err(format!("it has over {LONGEST_LIST} items")) }
}

/// The version only picks the group: the cluster's preferred version reaches the same objects.
pub fn also_delete(
    api_version: &str,
    kind: &str,
    place: Option<&str>,
    labels: Option<&str>,
) -> Result<AlsoDelete, String> {
    let (api_version, kind) = (api_version.trim().to_ascii_lowercase(), kind.trim());
    let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
    let is_version = version.strip_prefix('v').is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
    if !is_version || !is_made_of(version, 63, "") || !(group.is_empty() || is_made_of(group, 253, "-.")) {
        return refuse(&api_version, "an ApiVersion, such as sqs.services.k8s.aws/v1alpha1");
    }
    if !is_made_of(kind, 63, "-") {
        return refuse(kind, "a Kind, such as Queue");
    }
    let forbidden = [("", "Namespace"), ("apiextensions.k8s.io", "CustomResourceDefinition")];
    if forbidden.iter().any(|(its_group, it)| *its_group == group && kind.eq_ignore_ascii_case(it)) {
        return Err(format!(
            "a {kind} takes everything in it along, unchecked. List the kinds of those objects instead"
        ));
    }
    Ok(AlsoDelete {
        group: group.into(),
        kind: kind.into(),
        namespace: place.map(namespace).transpose()?,
        selector: labels.map(selector::parse).transpose()?.unwrap_or_default(),
    })
}

/// The candidate that the text is most likely a slip for.
pub fn nearest<'a>(text: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let distance = |candidate: &str| strsim::damerau_levenshtein(&text.to_lowercase(), &candidate.to_lowercase());
    candidates.into_iter().map(|it| (distance(it), it)).min().filter(|(distance, _)| *distance <= 2).map(|(_, it)| it)
}

/// Escapes what could move a terminal's cursor or reorder a line.
pub fn printable(text: &str) -> String {
    let is_unsafe = |it: char| it.is_control() || matches!(it, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().fold(String::new(), |mut shown, letter| {
        if is_unsafe(letter) {
            shown.extend(letter.escape_default())
        } else {
            shown.push(letter)
        }
        shown
    })
}
