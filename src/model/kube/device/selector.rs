//! The CEL expressions by which classes and claims pick devices.

use std::{
    cmp::Ordering,
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, LazyLock, OnceLock},
    thread,
};

use cel::{
    Context, Env, ExecutionError, IdedExpr, ResolveResult, Value, common::ast::Expr,
    extractors::This, objects::Opaque,
};
use regex::bytes::RegexBuilder;
use serde::Deserialize;

use super::traits::{Trait, TraitValue};
use crate::model::Quantity;

// Any user can write a selector, and the library has no limit on cost. These keep each one quick.
const MAX_BYTES: usize = 1024;
const MAX_DEPTH: u16 = 12;
const PARSER_STACK_BYTES: usize = 32 << 20;
const MAX_REGEX_BYTES: usize = 32 << 10;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

#[derive(Debug, Deserialize)]
#[serde(from = "Wire")]
pub struct DeviceSelector {
    /// A hash of the expression.
    pub(super) id: u64,
    source: Option<String>,
    parsed: OnceLock<Option<IdedExpr>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    cel: WireCel,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireCel {
    expression: String,
}

impl From<Wire> for DeviceSelector {
    fn from(Wire { cel }: Wire) -> Self {
        let mut hasher = DefaultHasher::new();
        cel.expression.hash(&mut hasher);
        Self {
            id: hasher.finish(),
            source: Some(cel.expression).filter(|source| source.len() <= MAX_BYTES),
            parsed: OnceLock::new(),
        }
    }
}

impl PartialEq for DeviceSelector {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for DeviceSelector {}

impl Hash for DeviceSelector {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl DeviceSelector {
    /// The most that it takes in memory, once it is parsed.
    pub fn parsed_bytes(&self) -> usize {
        self.source.as_ref().map_or(0, |source| source.len() * 64)
    }

    /// A selector that cannot be evaluated matches.
    pub(super) fn matches(&self, driver: &str, traits: &[Arc<Trait>]) -> bool {
        let Some(source) = &self.source else {
            return true;
        };
        let parsed = self.parsed.get_or_init(|| parse(source));
        let evaluate = |parsed| {
            context(device(source, driver, traits))?
                .resolve(parsed)
                .ok()
        };
        !matches!(parsed.as_ref().and_then(evaluate), Some(Value::Bool(false)))
    }
}

/// The parser recurses in large frames before it checks its depth, so it gets a stack of its own.
fn parse(source: &str) -> Option<IdedExpr> {
    let work = || {
        let parsed = ENV.parser().max_recursion_depth(MAX_DEPTH).parse(source);
        parsed
            .ok()
            .filter(|parsed| is_simple(parsed, MAX_DEPTH, true))
    };
    let builder = thread::Builder::new().stack_size(PARSER_STACK_BYTES);
    thread::scope(|scope| builder.spawn_scoped(scope, work).ok()?.join().ok()?)
}

/// Whether it is at most `depth` deep, and has no loop inside another.
fn is_simple(expression: &IdedExpr, depth: u16, may_loop: bool) -> bool {
    let Some(depth) = depth.checked_sub(1) else {
        return false;
    };
    let is_part_simple = |part: &IdedExpr| is_simple(part, depth, may_loop);
    match &expression.expr {
        Expr::Comprehension(each) => {
            may_loop
                && [&each.iter_range, &each.loop_step]
                    .iter()
                    .all(|part| is_simple(part, depth, false))
        }
        Expr::Call(call) => (call.args.iter().chain(call.target.as_deref())).all(is_part_simple),
        Expr::List(list) => list.elements.iter().all(is_part_simple),
        Expr::Select(select) => is_part_simple(&select.operand),
        Expr::Map(_) | Expr::Struct(_) => false,
        _ => true,
    }
}

fn device(source: &str, driver: &str, traits: &[Arc<Trait>]) -> Value {
    // In Kubernetes, looking up an unknown domain gives an empty map.
    let literals = source.split(['"', '\'']).skip(1).step_by(2);
    let mut attributes: HashMap<&str, HashMap<&str, Value>> =
        literals.map(|domain| (domain, HashMap::new())).collect();
    let mut capacity = attributes.clone();
    let opaque = |amount| Value::Opaque(Arc::new(Ordered::Quantity(amount)));
    for one in traits {
        let (domains, value) = match &one.value {
            TraitValue::Bool(flag) => (&mut attributes, Value::Bool(*flag)),
            TraitValue::Int(number) => (&mut attributes, Value::Int(*number)),
            TraitValue::Text(text) => (&mut attributes, text.as_str().into()),
            TraitValue::Version(text) => (&mut attributes, version(text).unwrap_or(Value::Null)),
            TraitValue::Capacity(amount) => (&mut capacity, opaque(*amount)),
        };
        (domains.entry(&one.domain).or_default()).insert(&one.name, value);
    }
    HashMap::from([
        ("driver", Value::from(driver)),
        ("attributes", attributes.into()),
        ("capacity", capacity.into()),
    ])
    .into()
}

/// Kubernetes' own types in CEL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Ordered {
    Quantity(Quantity),
    Version([u64; 3]),
}

impl Opaque for Ordered {
    fn runtime_type_name(&self) -> &'static str {
        "kubernetes.Ordered"
    }
}

fn unsupported() -> ExecutionError {
    ExecutionError::function_error("selector", "unsupported")
}

fn version(text: &str) -> ResolveResult {
    let parts: Option<Vec<u64>> = text.split('.').map(|part| part.parse().ok()).collect();
    let parts = (parts.and_then(|parts| parts.try_into().ok())).ok_or_else(unsupported)?;
    Ok(Value::Opaque(Arc::new(Ordered::Version(parts))))
}

fn quantity(text: &str) -> ResolveResult {
    let amount = text.parse().map_err(|_| unsupported())?;
    Ok(Value::Opaque(Arc::new(Ordered::Quantity(amount))))
}

type Operand = Arc<dyn Opaque>;
type Text = Arc<String>;

fn compare(left: &Operand, right: &Operand) -> Result<Ordering, ExecutionError> {
    let both = left
        .downcast_ref::<Ordered>()
        .zip(right.downcast_ref::<Ordered>());
    both.map(|(left, right)| left.cmp(right))
        .ok_or_else(unsupported)
}

fn is_match(text: &str, pattern: &str) -> Result<bool, ExecutionError> {
    let regex = RegexBuilder::new(pattern)
        .unicode(false)
        .size_limit(MAX_REGEX_BYTES)
        .build();
    Ok(regex.map_err(|_| unsupported())?.is_match(text.as_bytes()))
}

fn context(device: Value) -> Option<Context<'static, 'static>> {
    let mut context = Context::with_env(ENV.clone());
    context.add_variable_from_value("device", device);
    let added = [
        context.add_function("quantity", |text: Text| quantity(&text)),
        context.add_function("semver", |text: Text| version(&text)),
        context.add_function("compareTo", |This(a): This<Operand>, b: Operand| {
            compare(&a, &b).map(|order| order as i64)
        }),
        context.add_function("isGreaterThan", |This(a): This<Operand>, b: Operand| {
            compare(&a, &b).map(Ordering::is_gt)
        }),
        context.add_function("isLessThan", |This(a): This<Operand>, b: Operand| {
            compare(&a, &b).map(Ordering::is_lt)
        }),
        context.add_function("matches", |This(text): This<Text>, pattern: Text| {
            is_match(&text, &pattern)
        }),
        context.add_function("lowerAscii", |This(text): This<Text>| {
            Text::new(text.to_ascii_lowercase())
        }),
    ];
    added.iter().all(Result::is_ok).then_some(context)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(expression: &str) -> bool {
        let traits = [
            ("productName", TraitValue::Text("NVIDIA A100".to_owned())),
            ("driverVersion", TraitValue::Version("550.54.15".to_owned())),
            ("other.org/numa", TraitValue::Int(1)),
            ("memory", TraitValue::Capacity("40Gi".parse().unwrap())),
        ];
        let traits =
            traits.map(|(name, value)| Arc::new(Trait::new(&"gpu.org".into(), name, value)));
        let cel = WireCel {
            expression: expression.to_owned(),
        };
        DeviceSelector::from(Wire { cel }).matches("gpu.org", &traits)
    }

    #[test]
    fn the_usual_forms_are_evaluated() {
        for expression in [
            "device.driver == 'gpu.org' && device.attributes['other.org'].numa in [1, 2]",
            r#"device.attributes["gpu.org"].productName.lowerAscii().matches('^.*a100$')"#,
            "device.capacity['gpu.org'].memory.compareTo(quantity('40960Mi')) == 0",
            "device.capacity['gpu.org'].memory.isGreaterThan(quantity('40G'))",
            "device.attributes['gpu.org'].driverVersion.isLessThan(semver('550.100.0'))",
            "!has(device.attributes['absent.org'].model)",
            "device.attributes['absent.org'].?model.orValue('x') == 'x'",
            "['A100', 'H100'].exists(model, device.attributes['gpu.org'].productName.endsWith(model))",
        ] {
            assert!(
                matches(expression) && !matches(&format!("!({expression})")),
                "{expression}"
            );
        }
    }

    #[test]
    fn what_cannot_be_evaluated_matches() {
        let deep = format!("{}false{}", "(".repeat(400), ")".repeat(400));
        let chains = [
            ("1", "+1"),
            ("a", ".a"),
            ("a", "[0]"),
            ("a", "?a:a"),
            ("", "!"),
            ("", "["),
            ("", "f("),
            ("", "{1:"),
        ];
        for (start, link) in chains {
            for length in [8, 11, 15, 1000 / link.len()] {
                assert!(matches(&format!("{start}{}", link.repeat(length))));
            }
        }
        for expression in ["unknown()", "][", "[1].all(a, [1].all(b, false))", &deep] {
            assert!(matches(expression), "{expression}");
        }
    }
}
