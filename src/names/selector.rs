//! Label selectors as kubectl takes them. The fence needs them as structures, and kube can only print those.

use kube::core::{Expression, Selector};
use std::collections::BTreeSet;

pub fn parse(text: &str) -> Result<Selector, String> {
    let mut depth = 0;
    let terms = text.split(|letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ',' && depth == 0
    });
    let term = |term: &str| {
        expression(term.trim()).ok_or_else(|| {
            format!("'{}' is no label requirement. Write key=value, key!=value, key, !key or key in (a,b)", term.trim())
        })
    };
    terms.map(term).collect::<Result<Vec<_>, _>>().map(Selector::from_iter)
}

fn expression(term: &str) -> Option<Expression> {
    if let Some((head, list)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let values = list.split(',').map(value).collect::<Option<BTreeSet<_>>>()?;
        return match head.trim().rsplit_once(char::is_whitespace)? {
            (name, "in") => Some(Expression::In(key(name)?, values)),
            (name, "notin") => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    if let Some((name, wanted)) = term.split_once("!=") {
        return Some(Expression::NotEqual(key(name)?, value(wanted)?));
    }
    match (term.split_once("==").or_else(|| term.split_once('=')), term.strip_prefix('!')) {
        (Some((name, wanted)), _) => Some(Expression::Equal(key(name)?, value(wanted)?)),
        (None, Some(name)) => Some(Expression::DoesNotExist(key(name)?)),
        (None, None) => Some(Expression::Exists(key(term)?)),
    }
}

fn is_word(text: &str, longest: usize) -> bool {
    let is_edge = |letter: char| letter.is_ascii_alphanumeric();
    let inside = text.chars().all(|letter| is_edge(letter) || "-_.".contains(letter));
    inside && text.len() <= longest && text.starts_with(is_edge) && text.ends_with(is_edge)
}

fn key(text: &str) -> Option<String> {
    let text = text.trim();
    let valid =
        text.split_once('/').map_or(is_word(text, 63), |(prefix, name)| is_word(prefix, 253) && is_word(name, 63));
    valid.then(|| text.into())
}

fn value(text: &str) -> Option<String> {
    let text = text.trim();
    (text.is_empty() || is_word(text, 63)).then(|| text.into())
}
