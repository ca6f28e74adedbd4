use super::*;
use crate::watch::Watch;

/// The reference, with its last outcome spoilt.
struct Spoilt(fn(&mut Outcome));

impl Engine for Spoilt {
    fn run(&self, jobs: &[Job], watch: &Watch) -> Result<Vec<Outcome>> {
        let mut outcomes = Reference.run(jobs, watch)?;
        outcomes.last_mut().map(self.0);
        Ok(outcomes)
    }

    fn job_points(&self) -> u64 {
        Reference.job_points()
    }

    fn device(&self) -> String {
        Reference.device()
    }
}

#[test]
fn a_wrong_bit_a_wrong_summary_and_missing_outputs_are_mismatches() {
    let workload = Workload::new(Format::FP16.into()).unwrap();
    assert_eq!(workload.compare(&Spoilt(|_| {})).unwrap(), 2048);
    let faults: [fn(&mut Outcome); 3] = [
        |outcome| {
            let Some(Values::Narrow(outputs)) = &mut outcome.outputs else { panic!() };
            let output = outputs.iter_mut().rfind(|output| output.is_normal()).unwrap();
            *output = f32::from_bits(output.to_bits() ^ 1 << 13);
        },
        |outcome| outcome.tally.digest ^= 1,
        |outcome| outcome.outputs = None,
    ];
    for fault in faults {
        assert_eq!(workload.compare(&Spoilt(fault)).unwrap_err().kind(), ErrorKind::Mismatch);
    }
}

#[test]
fn the_test_points_reach_subnormals_and_the_top_binade() {
    let values = draw_values(Format::FP16, 2048, &mut random::seeded(0));
    let sizes = || values.iter().map(|value| value.abs().to_f64());
    assert!(sizes().any(|size| 0.0 < size && size < 2f64.powi(-14)));
    assert!(sizes().any(|size| size >= 32768.0));
}
