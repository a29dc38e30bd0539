use proptest::prelude::*;

use objects::trace::*;

/// 2026-01-13T09:00:00Z.
const START: i64 = 1_768_294_800_000;

fn cpu_with(text: &[u8], options: &Options) -> Result<Vec<(i64, f64)>, String> {
    let read = || {
        let trace = Trace::parse("t.csv", text, options)?;
        trace.samples(&trace.find("cpu")?, drop)
    };
    let samples = read().map_err(|error| error.to_string())?;
    Ok(samples.iter().map(|sample| ((sample.millis - START) / 1000, sample.value)).collect())
}

fn cpu(text: &str) -> Result<Vec<(i64, f64)>, String> {
    cpu_with(text.as_bytes(), &Options::default())
}

#[test]
fn every_usual_export_gives_the_same_samples() {
    for text in [
        "time,cpu\n2026-01-13T09:00:00Z,0.25\n2026-01-13T09:01:00Z,1500\n",
        "\u{feff}sep=;\r\n\"Time\";\"CPU\"\r\n13.01.2026 09:00;0,25\r\n13.01.2026 09:01;1.500\r\n",
        "Load of web\nDate:,2026-02-01\n\nTime,notes,cpu\n1768294860000,a,1.5K\n1768294800000,,250m\nTotal,,9\n",
        "when\tcpu (millicores)\n1768294800\t250\n1768294860\t1 500 000\n",
        "cpu|Date|Time\r0.25|1/13/2026|9:00 AM\r1.5e3|1/13/2026|9:01:00 AM\r",
        "Time,cpu\n\"Jan 13, 2026 10:00:00 +0100\",250 mCores\n2026-01-13 04:01:00.000-05:00,\"1,500.0\"\n",
        "시간,cpu\n2026-01-13 오전 9:00:00,0.25\n2026. 1. 13. 오전 9:01:00,1500\n",
        "time,cpu\n20260113090000,0.25\n20260113090100,1500\n",
        "time (UTC+9),cpu\n2026-01-13 18:00,0.25\n2026-01-13T09:01:00Z,1500\n",
        "Time [GMT -03:00],cpu\n46035.25,0.25\n46035.25069444,1500\n",
        "time (min),cpu\n29471580,0.25\n29471581,1500\n",
        "Time,cpu\n46035.375,0.25\n46035.37534722,null\n46035.37569444,1500\n",
        "Series;Time;Value\ncpu;2026/01/13 09:00:00;0.25\nrps;2026/01/13 09:00:00;7\ncpu;2026/01/13 09:01:00;1500\n",
        "time,cpu\nUTC,cores\n13-Jan-26 09:00,0.25\ntime,cpu\n13-Jan-26 09:01,1500\n13-Jan-26 09:01,1500\n",
    ] {
        assert_eq!(cpu(text), Ok(vec![(0, 0.25), (60, 1500.0)]), "{text}");
    }
    let wide: Vec<u8> = "\u{feff}time\tcpu\n1768294800\t1.5 KiB\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(cpu_with(&wide, &Options::default()), Ok(vec![(0, 1536.0)]));
}

fn total(text: &str, name: &str) -> Result<Vec<f64>, String> {
    let trace = Trace::parse("t.csv", text.as_bytes(), &Options::default()).map_err(|error| error.to_string())?;
    let samples =
        trace.find(name).and_then(|columns| trace.samples(&columns, drop)).map_err(|error| error.to_string())?;
    Ok(samples.iter().map(|sample| sample.value).collect())
}

#[test]
fn pods_are_added_up_however_they_are_laid_out() {
    // Pod b leaves after the second round, and c comes in the third.
    let rounds = [[1, 1, 0], [2, 3, 0], [2, 0, 5]];
    let rows = |apart: i64, row: &dyn Fn(i64, char, i32) -> String| {
        let mut text = String::new();
        for (round, values) in (0..).zip(rounds) {
            for ((turn, pod), value) in (0..).zip(['a', 'b', 'c']).zip(values).filter(|(_, value)| *value > 0) {
                text += &row(START + round * 15_000 + turn * apart, pod, value);
            }
        }
        text
    };
    for apart in [0, 7] {
        let by_row = rows(apart, &|time, pod, value| format!("{time},web-{pod},{value}\n"));
        assert_eq!(total(&format!("time,pod,cpu\n{by_row}"), "cpu"), Ok(vec![2.0, 5.0, 7.0]));
        assert_eq!(total(&format!("Time,Series,Value\n{by_row}"), "web-*"), Ok(vec![2.0, 5.0, 7.0]));
        let unnamed = rows(apart, &|time, _, value| format!("{time},{value}\n"));
        assert!(total(&format!("time,cpu\n{unnamed}"), "cpu").unwrap_err().contains("a column titled `pod`"));
    }
    let by_column = "time,web-a,web-b,web-c,db\n0,1,1,,9\n15,2,3,,9\n30,2,,5,9\n";
    assert_eq!(total(by_column, "Web-*"), Ok(vec![2.0, 5.0, 7.0]));
    assert!(total(&by_column.replace("db", "Total"), "*").unwrap_err().contains("is a total already"));
    assert!(total("time,container,cpu\n0,app,1\n0,,1\n", "cpu").unwrap_err().starts_with("t.csv:3:2"));
}

#[test]
fn a_column_of_pods_has_many_titles() {
    for title in ["kubernetes_pod", "pod_id", "k8s.pod.uid", "Instance ID"] {
        let text = format!("time,{title},cpu\n0,a,1\n20,b,1\n60,a,1\n80,b,1\n");
        assert_eq!(total(&text, "cpu"), Ok(vec![2.0, 2.0]), "{title}");
    }
}

#[test]
fn a_total_is_not_added_to_its_parts() {
    for title in ["web total", "web_total", "Total web (cores)", "web (sum)", "web avg"] {
        let error = total(&format!("time,web-a,web-b,{title}\n0,1,1,2\n"), "*web*").unwrap_err();
        assert!(error.contains("is a total already"), "{error}");
    }
    assert_eq!(total("time,a_requests_total,b_requests_total\n0,1,2\n", "*"), Ok(vec![3.0]));
    assert_eq!(total("time,all-in-one,web\n0,1,2\n", "*"), Ok(vec![3.0]));
}

#[test]
fn a_gap_within_one_pods_series_is_reported() {
    let warning = |text: &str| {
        let trace = Trace::parse("t.csv", text.as_bytes(), &Options::default()).unwrap();
        let mut heard = String::new();
        trace.samples(&trace.find("*").unwrap(), |warning| heard = warning).unwrap();
        heard
    };
    let expected = "\"b\" has a gap of 15 s from 1970-01-01T00:00:15Z;";
    assert!(warning("time,a,b\n0,1,1\n15,1,\n30,1,1\n").starts_with(expected));
    assert!(warning("time,pod,cpu\n0,a,1\n0,b,1\n15,a,1\n30,a,1\n30,b,1\n45,a,1\n45,b,1\n").starts_with(expected));
    // Pods come and go, and a gap in all of them is the replay's to report.
    assert_eq!(warning("time,a,b\n0,1,\n15,1,1\n30,,\n45,1,1\n60,,1\n"), "");
    assert_eq!(total("time,cpu\n0,1\n15,inf\n30,2\n", "cpu"), Ok(vec![1.0, 2.0]));
}

#[test]
fn a_column_of_remarks_names_no_pods() {
    assert_eq!(total("time,cpu,state\n0,1,ok\n15,2,busy\n30,3,ok\n45,4,ok\n", "cpu"), Ok(vec![1.0, 2.0, 3.0, 4.0]));
    assert_eq!(total("time,cpu,name\n0,1,\n15,2,release 7\n30,3,\n", "cpu"), Ok(vec![1.0, 2.0, 3.0]));
}

#[test]
fn pods_that_are_scraped_in_turn_give_a_steady_total() {
    let row = |at: i64| format!("{},web-{},1\n", START + at * 1500 + at * 37 % 90, at % 10);
    let totals = total(&format!("time,pod,cpu\n{}", (0..400).map(row).collect::<String>()), "cpu").unwrap();
    assert!(totals.len() >= 40 && totals.iter().all(|total| *total == 10.0), "{totals:?}");
    let rapid = (0..100).map(|at| format!("{},1\n", START + at * 100)).collect::<String>();
    assert_eq!(total(&format!("time,cpu\n{rapid}"), "cpu").map(|totals| totals.len()), Ok(100));
}

#[test]
fn series_may_have_numbers_for_names() {
    for title in ["Time", "Zeit"] {
        let text = format!("\"{title}\",\"200\",\"0.99\"\n2026-01-13 09:00:00,1,2\n2026-01-13 09:01:00,3,4\n");
        assert_eq!((total(&text, "200"), total(&text, "*")), (Ok(vec![1.0, 3.0]), Ok(vec![3.0, 7.0])));
    }
}

#[test]
fn what_is_ambiguous_needs_an_option() {
    let dates = "time,cpu\n01/02/2026 09:00,1\n";
    assert!(cpu(dates).unwrap_err().starts_with("t.csv:2:1: \"01/02/2026 09:00\" is ambiguous; say"));
    let order = |order| cpu_with(dates.as_bytes(), &Options { date_order: Some(order), ..Options::default() });
    assert_eq!(order(DateOrder::DayFirst), Ok(vec![(19 * 86_400, 1.0)]));
    assert_eq!(order(DateOrder::MonthFirst), Ok(vec![(-11 * 86_400, 1.0)]));

    let numbers = "time;cpu\n1768294800;1,250\n";
    assert!(cpu(numbers).unwrap_err().contains("--decimal"));
    let options = Options { decimal: Some(Decimal::Comma), ..Options::default() };
    assert_eq!(cpu_with(numbers.as_bytes(), &options), Ok(vec![(0, 1.25)]));
    assert_eq!(cpu("time;cpu;rps\n1768294800;1,250;3,5\n"), Ok(vec![(0, 1.25)]));
}

#[test]
fn a_title_with_an_unknown_unit_raises_a_doubt() {
    let trace = Trace::parse("t.csv", b"time,a,b (MiB),c (req/min)\n0,1,1,1\n", &Options::default()).unwrap();
    assert_eq!([0, 1, 2].map(|column| trace.doubt(column).is_some()), [false, false, true]);
}

#[test]
fn faults_name_their_place() {
    for (text, message) in [
        (" \n", "t.csv: the file is empty"),
        ("Load\ntime,cpu\n", "t.csv: there are no rows under the header"),
        ("time\n0\n15\n", "t.csv: there is only one column"),
        (r#"{"data":{"result":[{"values":[[1768294800,"1"]]}]}}"#, "t.csv: this is JSON"),
        ("time,pod,cpu\n0,a,1\n0,b,+Inf\n", "t.csv:3:3: \"+Inf\" is infinite"),
        ("time,pod,cpu\n0,a,1\n0,Grand Total,1\n", "t.csv:3:2: \"Grand Total\" names no one pod"),
        ("time,host,cpu\n0,a,1\n20,b,1\n60,a,1\n80,b,1\n", "t.csv:3:2: \"b\" in the column \"host\""),
        ("time,namespace,pod,cpu\n0,a,web-0,1\n0,b,web-0,1\n", "t.csv:3:2: \"b\" in the column \"namespace\""),
        ("1768294800,1\n1768294815,2\n", "t.csv: found no header row"),
        ("time,cpu\n0,1\n\n\n15,high\n", "t.csv:5:2: \"high\" is not a number"),
        ("time,cpu\n0,1\nlater,2\n30,1\n", "t.csv:3:1: \"later\" is not a time"),
        ("time,cpu\n0,1,5\n", "t.csv:2:3: \"5\" has no title"),
        ("time,cpu\n0,45%\n", "t.csv:2:2: \"45%\" is a percentage"),
        ("time,CPU %\n0,45\n", "t.csv:2:2: \"45\" is a percentage"),
        ("time,cpu (mb)\n0,512\n", "t.csv:2:2: \"512\" is in a unit whose case matters"),
        ("time,cpu\n2026-01-13 09:00 CET,1\n", "t.csv:2:1: \"2026-01-13 09:00 CET\" is not a date and time"),
        ("time,cpu\n0,-1\n", "t.csv:2:2: \"-1\" is negative"),
        ("time,cpu\n0,3 req/m\n", "t.csv:2:2: \"3 req/m\" has a unit"),
        ("time;cpu\n0;1.5\n15;1,5\n", "t.csv:3:2: \"1,5\" is not a number with '.'"),
        ("time,cpu\n0,1\n0,2\n", "t.csv:3:2: \"2\" is a second value"),
        ("time,cpu\n1.76829E+12,1\n", "t.csv:2:1: \"1.76829E+12\" has lost digits"),
        ("time,cpu\n09:00:00,1\n", "t.csv:2:1: \"09:00:00\" has no date"),
        ("time,cpu\n2026-02-28 09:00,1\n2026-02-30 09:00,1\n", "t.csv:3:1: \"2026-02-30 09:00\" is not a date"),
        ("time,cpu\n0,\n", "t.csv: the column \"cpu\" has no values"),
    ] {
        let error = cpu(text).unwrap_err();
        assert!(error.starts_with(message), "{text:?} gave {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_text_panics(rows in "(time|date|é)[,;](cpu|time)(,cpu)?(\n[-0-9:/.T +eé]{0,22}[,;][-0-9.,' emKµ\"]{0,8}){0,4}") {
        if let Ok(samples) = cpu(&rows) {
            prop_assert!(samples.iter().all(|(_, value)| value.is_finite() && *value >= 0.0));
        }
    }
}
