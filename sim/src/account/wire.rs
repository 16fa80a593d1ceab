//! AWS's wire protocols: a request in, an operation and its parameters out, and back.

use super::{Account, Call, Item, Kind};
use crate::arn;
use serde_json::{Map, Value, json};
use std::collections::HashMap;
use std::fmt::Write;

#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: u16,
    pub code: String,
    pub message: String,
}

impl Refusal {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { status: 400, code: code.into(), message: message.into() }
    }
}

pub type Reply = Result<Value, Refusal>;

pub struct Request<'a> {
    pub action: &'a str,
    /// The first name in a REST path.
    pub subject: &'a str,
    pub body: &'a str,
    parameters: HashMap<String, String>,
}

impl Request<'_> {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    pub fn need(&self, name: &str) -> &str {
        self.get(name).unwrap_or_else(|| panic!("{} came without {name}", self.action))
    }

    /// The values of `<stem>.1`, `<stem>.2` and so on.
    pub fn list(&self, stem: &str) -> Vec<&str> {
        (1..).map_while(|number| self.get(&format!("{stem}.{number}"))).collect()
    }
}

/// A list's elements are named `item`, unless its key is written `<list>/<element>`.
fn xml(value: &Value, item: &str, out: &mut String) {
    let element = |name: &str, value: &Value, out: &mut String| {
        let (name, inner) = name.split_once('/').unwrap_or((name, item));
        write!(out, "<{name}>").ok();
        xml(value, inner, out);
        write!(out, "</{name}>").ok();
    };
    match value {
        Value::Object(fields) => {
            fields.iter().filter(|(_, it)| !it.is_null()).for_each(|(name, it)| element(name, it, out))
        }
        Value::Array(items) => items.iter().for_each(|it| element(item, it, out)),
        Value::String(text) => out.push_str(&text.replace('&', "&amp;").replace('<', "&lt;")),
        other => out.push_str(&other.to_string()),
    }
}

fn rest_action(api: &str, method: &str, path: &str) -> &'static str {
    match (api, method, path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()) {
        ("eks", _, "clusters") => "ListClusters",
        ("eks", _, "node-groups") => "ListNodegroups",
        ("eks", _, "fargate-profiles") => "ListFargateProfiles",
        ("eks", "DELETE", _) => "DeleteCluster",
        ("eks", ..) => "DescribeCluster",
        ("lambda", "POST", _) => "InvokeFunction",
        ("lambda", ..) => "GetFunctionRecursionConfig",
        (_, "POST", _) => "ChangeResourceRecordSets",
        _ => "ListResourceRecordSets",
    }
}

impl Account {
    pub(crate) fn serve(&mut self, request: &http::Request<String>) -> http::Response<String> {
        let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let (service, path, body) =
            (header("authorization").split('/').nth(3).unwrap_or_default(), request.uri().path(), request.body());
        let is_rest = matches!(service, "eks" | "lambda" | "route53");
        let encoded = if is_rest { request.uri().query().unwrap_or_default() } else { body };
        let parameters: HashMap<_, _> = form_urlencoded::parse(encoded.as_bytes()).into_owned().collect();
        let api = match service {
            "elasticloadbalancing" if parameters["Version"] == "2012-06-01" => "elb",
            "elasticloadbalancing" => "elbv2",
            other => other,
        };
        let action = match api {
            _ if is_rest => rest_action(api, request.method().as_str(), path).to_string(),
            "acm" => "DescribeCertificate".into(),
            _ => parameters.get("Action").cloned().unwrap_or_default(),
        };
        let subject = path.split('/').nth(if api == "eks" { 2 } else { 3 }).unwrap_or_default();
        let request = Request { action: &action, subject, body, parameters };

        self.calls.push(Call { action: format!("{service}:{action}"), resources: Vec::new(), error: None });
        let reply = self.admit(api, &request).and_then(|()| match api {
            "ec2" => self.ec2(&request),
            "elb" => self.elb(Kind::Classic, &request),
            "elbv2" => self.elb(Kind::Balancer, &request),
            "cloudformation" => self.cloudformation(&request),
            _ => self.other(&request),
        });
        self.latest_call().error = reply.as_ref().err().map(|refusal| refusal.code.clone());

        let response = http::Response::builder().status(reply.as_ref().map_or_else(|refusal| refusal.status, |_| 200));
        let mut text = String::new();
        let error = |it: &Refusal| json!({ "Error": { "Code": it.code, "Message": it.message } });
        match (api, &reply) {
            ("eks" | "lambda" | "acm", Ok(value)) => text = value.to_string(),
            ("eks" | "lambda" | "acm", Err(it)) => {
                text = json!({ "__type": it.code, "message": it.message }).to_string()
            }
            ("ec2", Err(it)) => xml(&json!({ "Response": { "Errors": error(it) } }), "", &mut text),
            (_, Err(it)) => xml(&json!({ "ErrorResponse": error(it) }), "", &mut text),
            ("ec2" | "route53", Ok(value)) => xml(&json!({ format!("{action}Response"): value }), "item", &mut text),
            (_, Ok(value)) => {
                xml(&json!({ format!("{action}Response"): { format!("{action}Result"): value } }), "member", &mut text)
            }
        }
        response.body(text).unwrap()
    }

    fn latest_call(&mut self) -> &mut Call {
        self.calls.last_mut().unwrap()
    }

    /// Records what IAM would be asked about.
    pub(super) fn authorize(&mut self, arn: String, context: Map<String, Value>) {
        self.latest_call().resources.push((arn, context));
    }

    /// The resource that a call names, which must exist. A call that changes it leaves its mark, even if it is refused.
    pub(super) fn named(&mut self, id: &str, not_found: &str) -> Result<&mut Item, Refusal> {
        let item = self
            .items
            .get(id)
            .filter(|item| item.gone.is_none())
            .ok_or_else(|| Refusal::new(not_found, format!("{id} does not exist")))?;
        let mut context: Map<_, _> =
            item.tags.iter().map(|(key, value)| (format!("aws:ResourceTag/{key}"), json!(value))).collect();
        if matches!(item.kind, Kind::Group | Kind::Interface) {
            context.insert("ec2:Vpc".into(), arn("ec2", &format!("vpc/{}", item.vpc)).into());
        }
        let ec2 = |kind| arn("ec2", &format!("{kind}/{id}"));
        let resource = match item.kind {
            Kind::Interface => ec2("network-interface"),
            Kind::Group => ec2("security-group"),
            Kind::Instance => ec2("instance"),
            Kind::Volume => ec2("volume"),
            Kind::Template => ec2("launch-template"),
            Kind::Endpoint => ec2("vpc-endpoint"),
            Kind::Classic => arn("elasticloadbalancing", &format!("loadbalancer/{id}")),
            Kind::Profile => format!("arn:aws:iam::{}:instance-profile/{id}", crate::ACCOUNT),
            _ => id.into(),
        };
        self.authorize(resource, context);
        // Revoking a rule is judged on its group, and changes only the rule.
        let call = self.latest_call();
        let changes = call.changes() && !call.action.contains("Revoke");
        let item = self.item(id);
        item.touched |= changes;
        Ok(item)
    }
}

pub(super) fn tags(item: &Item, key: &str, value: &str) -> Value {
    item.tags.iter().map(|(name, text)| json!({ key: name, value: text })).collect()
}
