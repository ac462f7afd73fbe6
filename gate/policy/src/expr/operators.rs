//! What the binary operators do.

use std::cmp::Ordering;

use super::node::Operator::{self, *};
use super::value::{Outcome, Stop, Value};

pub(crate) fn apply<'a>(operator: Operator, left: &Value<'a>, right: &Value<'a>) -> Outcome<'a> {
    let mismatch = || {
        let (sign, left, right) = (operator.sign(), left.kind(), right.kind());
        Stop::Failed(format!("`{sign}` cannot take {left} and {right}"))
    };
    let ordered = |test: fn(Ordering) -> bool| order(left, right).map(test).ok_or_else(mismatch);
    let truth = match operator {
        Equal => left == right,
        Unequal => left != right,
        Less => ordered(Ordering::is_lt)?,
        AtMost => ordered(Ordering::is_le)?,
        Greater => ordered(Ordering::is_gt)?,
        AtLeast => ordered(Ordering::is_ge)?,
        In => match right {
            Value::List(items) => items.contains(left),
            Value::Map(map) => left.text().is_ok_and(|key| map.contains_key(key)),
            _ => return Err(mismatch()),
        },
        Add | Subtract | Multiply | Divide | Remainder => {
            let result = calculate(operator, left, right).ok_or_else(mismatch)?;
            return result.ok_or_else(|| match right.number() {
                Ok(0.0) => Stop::Failed("division by zero".into()),
                _ => Stop::Failed(format!("the result of `{}` is out of range", operator.sign())),
            });
        }
    };
    Ok(truth.into())
}

/// `None` if the types do not fit, and `Some(None)` if there is no such result.
fn calculate<'a>(
    operator: Operator,
    left: &Value<'a>,
    right: &Value<'a>,
) -> Option<Option<Value<'a>>> {
    use Value::{Duration, Float, Int, List, Text, Time};
    Some(match (operator, left, right) {
        (Add, Text(a), Text(b)) => Some([&**a, &**b].concat().into()),
        (Add, List(a), List(b)) => Some(List(a.iter().chain(b.iter()).cloned().collect())),
        (Add, Time(at), Duration(by)) | (Add, Duration(by), Time(at)) => {
            at.checked_add_signed(*by).map(Time)
        }
        (Add, Duration(a), Duration(b)) => a.checked_add(b).map(Duration),
        (Subtract, Time(at), Duration(by)) => at.checked_sub_signed(*by).map(Time),
        (Subtract, Time(a), Time(b)) => Some(Duration(*a - *b)),
        (Subtract, Duration(a), Duration(b)) => a.checked_sub(b).map(Duration),
        (Add, Int(a), Int(b)) => a.checked_add(*b).map(Int),
        (Subtract, Int(a), Int(b)) => a.checked_sub(*b).map(Int),
        (Multiply, Int(a), Int(b)) => a.checked_mul(*b).map(Int),
        (Divide, Int(a), Int(b)) => a.checked_div(*b).map(Int),
        (Remainder, Int(a), Int(b)) => a.checked_rem(*b).map(Int),
        _ => {
            let (a, b) = (left.number().ok()?, right.number().ok()?);
            let result = match operator {
                Add => add(a, b),
                Subtract => add(a, -b),
                Multiply => a * b,
                Divide => a / b,
                _ => a % b,
            };
            result.is_finite().then_some(Float(result))
        }
    })
}

/// Adds without the dust of binary fractions, so that 0.1 + 0.2 stays within a budget of 0.3.
pub(crate) fn add(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let tidy = (sum * 1e6).round() / 1e6;
    if (tidy - sum).abs() <= 2.0 * f64::EPSILON * a.abs().max(b.abs()) && sum.abs() < 1e9 {
        tidy
    } else {
        sum
    }
}

fn order(left: &Value<'_>, right: &Value<'_>) -> Option<Ordering> {
    match (left, right) {
        (Value::Text(a), Value::Text(b)) => Some((**a).cmp(b)),
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
        (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
        (Value::Time(a), Value::Time(b)) => Some(a.cmp(b)),
        (Value::Duration(a), Value::Duration(b)) => Some(a.cmp(b)),
        (Value::Int(_) | Value::Float(_), Value::Int(_) | Value::Float(_)) => {
            left.number().ok()?.partial_cmp(&right.number().ok()?)
        }
        _ => None,
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => **a == **b,
            (Self::Null, Self::Null) => true,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => {
                a.len() == b.len() && a.keys().all(|key| self.member(key) == other.member(key))
            }
            (Self::Run(a), Self::Run(b)) => a == b,
            (Self::Target(a), Self::Target(b)) => **a == **b,
            _ => order(self, other) == Some(Ordering::Equal),
        }
    }
}
