//! `kubectl condo simulate`, with files as people and Slurm write them.

use std::fs;

use insta::assert_snapshot;
use serde_json::Value;

use crate::programs::*;

const NODES: &str = "group,nodes,gpus_per_node\n07,1,8\nVision,1,8\nstudents,0,8\n";
const JOBS: &str = "group,submit_s,duration_s,gpus\n07,0,3600,8\n07,0,93600,8\nvision,1800,600,4\nstudents,1900,1500,2\n";
const SAMPLE: &str = "simulate --jobs config/history/jobs.csv --nodes config/history/nodes.csv";

fn simulate(jobs: impl AsRef<[u8]>, nodes: &str, flags: &str) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, nodes).unwrap();
    let command = format!(
        "simulate --jobs - --nodes {} {flags}",
        file.path().display()
    );
    condo(command.trim(), jobs.as_ref())
}

#[track_caller]
fn answer(jobs: impl AsRef<[u8]>, nodes: &str) -> Value {
    serde_json::from_str(&simulate(jobs, nodes, "-o json").success()).unwrap()
}

#[test]
fn the_manual_shows_what_the_sample_gives() {
    let printed = condo(SAMPLE, b"");
    assert_snapshot!(printed.transcript(SAMPLE));
    let manual = fs::read_to_string(format!("{ROOT}/docs/simulate.md")).unwrap();
    assert_mentions(&manual, &printed.out.lines().take(2).collect::<Vec<_>>());
}

#[test]
fn a_file_as_people_save_it_gives_the_clean_files_answer() {
    let clean = answer(JOBS, NODES);
    let utf16 = format!("\u{feff}{}", JOBS.replace(',', "\t"));
    let variants = [
        format!(
            "\u{feff}sep=;\r\nOur jobs\r\n\r\n{}",
            JOBS.replace(',', ";").replace('\n', "\r\n;;;\r\n")
        )
        .into_bytes(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        JOBS.replace('\n', "\r").into(),
        JOBS.to_uppercase()
            .replace("_S", " (s)")
            .replace(',', " , ")
            .into(),
        JOBS.replace("93600", "\"93,600\"")
            .replace("07", "7")
            .replace(",8", ",8.0")
            .into(),
        JOBS.replace(',', ";")
            .replace("93600", "93.600,0")
            .replace("1800", "1 800")
            .into(),
        JOBS.replace("vision", "group,submit_s,duration_s,gpus\nvision")
            .into(),
    ];
    for variant in variants {
        assert_eq!(
            answer(&variant, NODES),
            clean,
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
    assert_eq!(
        answer(
            JOBS,
            &format!(
                "Machines\n{}",
                NODES.replace(',', ";").replace(";0;8", ";0;")
            )
        ),
        clean
    );
}

#[test]
fn sacct_gives_the_same_jobs_and_names_the_rows_that_are_none() {
    let printed = "\
JobID|JobName|Account|Submit|Eligible|Start|End|Elapsed|Timelimit|AllocTRES|State
1|\"a|07|2030-01-01T00:00:00|2030-01-01T00:00:00|2030-01-01T00:00:09|2030-01-01T01:00:09|01:00:00|UNLIMITED|billing=8,gres/gpu:a100=8,gres/gpu=8,gres/gpumem=80G|COMPLETED
1.batch|batch|07|2030-01-01T00:00:09|2030-01-01T00:00:09|2030-01-01T00:00:09|2030-01-01T01:00:09|01:00:00||gres/gpu=8|COMPLETED
2_1|b|07|2030-01-01T00:00:00|Unknown|2030-01-01T01:00:09|Unknown|1-02:00:00|Partition_Limit|gres/gpu:a100=6,gres/gpu:h100=2|RUNNING
2_[2-9]|b|07|2030-01-01T00:00:00|Unknown|Unknown|Unknown|00:00:00|1-00:00:00||PENDING
3|c|vision|2030-01-01T00:00:00|2030-01-01T00:30:00|2030-01-01T00:30:00|2030-01-01T00:40:00|10:00||gres/gpu=4|CANCELLED by 1001
4|d|vision|2030-01-01T00:00:00|2030-01-01T00:00:00|None|2030-01-01T00:40:00|00:00:00||gres/gpu=4|CANCELLED by 1001
5|e|students|2030-01-01T00:31:40|2030-01-01T00:31:40|2030-01-01T00:31:40|2030-01-01T00:56:40|00:25:00||cpu=1,gres/gpu=2|FAILED
6|f|students|2030-01-01T00:31:40|2030-01-01T00:31:40|2030-01-01T00:31:40|2030-01-01T00:56:40|00:25:00||cpu=1|COMPLETED
";
    let read = answer(printed, NODES);
    assert_eq!(read["policies"], answer(JOBS, NODES)["policies"]);
    let notes = [
        "1 row, on line 3: left out, because it is a step",
        "1 row, on line 4: played for as long as the job had run",
        "2 rows, on lines 5, 7: left out, because the job never started",
        "1 row, on line 9: left out, because the job has no GPUs",
    ];
    assert_mentions(&read["notes"].to_string(), &notes);
}

#[test]
fn files_that_were_joined_lose_no_row_and_play_none_twice() {
    let dump =
        "JobID|Account|Submit|Elapsed|AllocTRES\n1|07|2030-01-01T00:00:00|01:00:00|gres/gpu=8\n";
    let twice = answer(dump.repeat(2), NODES);
    assert_eq!(twice["policies"], answer(dump, NODES)["policies"]);
    assert_mentions(
        &twice["notes"].to_string(),
        &["line 4: takes the place of an earlier row"],
    );
    let above = simulate(format!("07,0,1,1\n{JOBS}"), NODES, "");
    assert_mentions(
        &above.err,
        &["line 1: left out, because it is above the header"],
    );
    let swapped = simulate(
        format!("{JOBS}group,duration_s,submit_s,gpus\n07,5,0,1\n"),
        NODES,
        "",
    );
    assert_mentions(
        &swapped.err,
        &["error", "line 6: a second header has other columns"],
    );
}

#[test]
fn the_headline_compares_only_the_jobs_that_could_run_alone() {
    let jobs = "group,submit_s,duration_s,gpus\na,0,3600,8\nb,0,36000,16\na,0,3600,16\n";
    let printed = simulate(jobs, "group,nodes,gpus_per_node\na,1,8\nb,2,8\n", "").success();
    assert_mentions(
        &printed,
        &["delayed by 0 hours", "would also have run 1 job"],
    );
}

#[test]
fn every_row_that_is_not_played_is_counted_and_named() {
    let more = "07,soon,1,1\n\n07,1,-5,1\n07,1,1,0.5\nchemistry,1,1,1\n07,1,2,500,1\n07,1,1,9\n";
    let printed = simulate(format!("{JOBS}{more}").replace('\n', "\r\n"), NODES, "");
    let notes = [
        "line 6: left out, because submit_s is not a number",
        "line 8: left out, because its duration is below 0",
        "line 9: left out, because gpus is not a whole number",
        "line 10: left out, because its group is not in the file of nodes",
        "line 11: left out, because there are more cells",
        "line 12: counted as unfinished",
        "not in the file of nodes: chemistry",
    ];
    assert_mentions(&printed.err, &notes);
    assert_mentions(&printed.success(), &["1 not run"]);
}

#[test]
fn what_cannot_be_read_for_certain_is_refused_with_its_cause() {
    let latin = [JOBS.as_bytes(), b"v\xefsion,0,1,1\n"].concat();
    for (jobs, nodes, cause) in [
        (&b""[..], NODES, "has no header row"),
        (&latin, NODES, "line 6: this is not UTF-8"),
        (
            JOBS.replace(",gpus", ",cards").as_bytes(),
            NODES,
            "has no column gpus",
        ),
        (
            JOBS.replace(',', ";").replace("3600;", "3.600;").as_bytes(),
            NODES,
            "line 2: 3.600 in the column duration_s could be thousands",
        ),
        (
            JOBS.replace("\nvision", "\n\"vision").as_bytes(),
            NODES,
            "line 4: a quotation mark is not closed",
        ),
        (
            b"JobID|Account|Submit|Elapsed\n",
            NODES,
            "has no column AllocTRES; it has to be what this prints: TZ=UTC sacct",
        ),
        (
            JOBS.as_bytes(),
            "group,nodes,gpus_per_node\nx,1,8\n",
            "has no job that can be played",
        ),
        (
            JOBS.as_bytes(),
            "group,nodes,gpus_per_node\n07,0,8\n",
            "has no machines",
        ),
        (
            JOBS.as_bytes(),
            "group,nodes,gpus_per_node\n07,two,8\n",
            "line 2: nodes is not a number",
        ),
        (
            JOBS.as_bytes(),
            "group,nodes,gpus_per_node\n07,2,8\nTotal,2,8\n",
            "line 3: Total would count every machine twice",
        ),
        (
            JOBS.as_bytes(),
            "group,nodes,gpus_per_node\n07,4000000000,8\n",
            "over the limit of 5000 nodes",
        ),
    ] {
        let refused = simulate(jobs, nodes, "");
        assert_eq!((refused.code, &*refused.out), (2, ""), "{cause}");
        assert_mentions(&refused.err, &[cause]);
    }
}

#[test]
fn names_stay_text_and_the_page_replaces_no_input() {
    let name = "<script>\u{1b}[2J";
    let page = tempfile::NamedTempFile::new().unwrap();
    let flags = format!("--html {}", page.path().display());
    let printed = simulate(JOBS.replace("07", name), &NODES.replace("07", name), &flags).success();
    let html = fs::read_to_string(&page).unwrap();
    assert!(
        !printed.contains('\u{1b}') && !html.contains("<script") && html.contains("&lt;script&gt;")
    );

    fs::write(&page, JOBS).unwrap();
    let same = condo(
        &format!(
            "simulate --jobs {0} --nodes config/history/nodes.csv --html {0}",
            page.path().display()
        ),
        b"",
    );
    assert_mentions(&same.err, &["a file that is being read"]);
    assert_eq!(fs::read_to_string(&page).unwrap(), JOBS);
}
