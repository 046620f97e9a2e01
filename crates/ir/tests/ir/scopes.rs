//! The verifier on mistakes that only a pass can make, since the text form cannot spell them.

use trefoil_ir::{Builder, FuncId, Loc, Op, Scalar, Unary, Value, verify_function};

fn refusal(build: impl FnOnce(&mut Builder, Value)) -> String {
    let mut builder = Builder::new("f", Loc::default());
    let condition = builder.param(Scalar::Bool, false);
    build(&mut builder, condition);
    verify_function(&builder.finish(&[])).unwrap_err().to_string()
}

#[test]
fn a_value_cannot_outlive_its_region() {
    let error = refusal(|builder, condition| {
        let mut inner = condition;
        let then = |builder: &mut Builder| {
            inner = builder.unary(Unary::Not, condition);
            vec![]
        };
        builder.if_else(condition, then, |_| vec![]);
        builder.unary(Unary::Not, inner);
    });
    assert!(error.contains("outside its region"), "{error}");
}

#[test]
fn a_variable_must_be_declared() {
    let error = refusal(|builder, condition| {
        let variable = builder.variable("flag", Scalar::Bool.into());
        builder.set(variable, condition);
    });
    assert_eq!(error, "the variable `flag` is not in scope");
}

#[test]
fn an_exit_stands_in_its_block() {
    let error = refusal(|builder, _| {
        let (label, region) = (builder.label(), builder.region(&[], |_, _| vec![]));
        builder.push(Op::Block(label), &[], &[region]);
        builder.exit(label);
    });
    assert_eq!(error, "`exit` stands outside the block that it names");
}

#[test]
fn a_region_has_one_owner() {
    let error = refusal(|builder, condition| {
        let region = builder.region(&[], |_, _| vec![]);
        builder.push(Op::If, &[condition], &[region, region]);
    });
    assert_eq!(error, "a region is used twice");
}

#[test]
fn a_function_cannot_call_itself() {
    let error = refusal(|builder, condition| drop(builder.call(FuncId::from_u32(0), &[condition], &[])));
    assert!(error.contains("nothing recurses"), "{error}");
}
