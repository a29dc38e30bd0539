use objects::config::{Config, Intent};

#[test]
fn a_workloads_name_may_end_in_a_star() {
    let config = Config::parse("f", "[[workload]]\nname = 'we*'\nintent = 'strict'").unwrap();
    let intent = |name| config.intent(&objects::ObjectKey::new("Deployment.apps", "shop", name), &Default::default());
    assert_eq!([intent("web"), intent("api")], [Ok(Intent::Strict), Ok(Intent::Available)]);
    assert!(Config::parse("f", "[workload]\nname = 'web'").unwrap_err().to_string().contains("[[double brackets]]"));
}

#[test]
fn a_no_break_space_is_named() {
    for line in ["name =\u{a0}'web'", "name\u{a0}= 'web'", "\u{a0}name = 'web'"] {
        let error = Config::parse("f", &format!("[[workload]]\n{line}\n")).unwrap_err();
        assert!(error.cause.contains("no-break space"), "{error}");
        assert_eq!(error.position, line.find('\u{a0}').map(|at| (2, at as u32 + 1)));
    }
}
