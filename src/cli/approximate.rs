//! `everyfloat approximate`.

use clap::Args;

use super::Exit;
use super::build::BuildFlags;
use super::flags::RunFlags;
use super::page::PageFlags;
use crate::files::FileRoles;
use crate::{Approximation, Domain, Real, Result, Target};

const EXAMPLES: &str = "\
Examples:
  everyfloat approximate 'sin(3*x)*y' --format fp16 --eps 0.01 -o net.json
  everyfloat approximate 'exp(x)' --eps 0 --domain -8:8 --activation step
  everyfloat approximate 'sqrt(x^2 + y^2)' --format p23 --eps 0.02 --domain -1:1";

/// Build a network for a target, and verify it at every point
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Approximate {
    /// The target, as in 'sin(pi*x) + y^2'
    #[arg(value_name = "EXPR", allow_hyphen_values = true)]
    target: Target,

    /// The error may be E more than that of the correctly rounded target; 0 asks for just that
    #[arg(long, value_name = "E", allow_hyphen_values = true)]
    eps: Real,

    /// The box: LO:HI for all inputs, or a list with an entry for each
    ///
    /// An entry is LO:HI, one number, LO:HI:N for N points, or `all` for every finite value.
    #[arg(long, default_value = "0:1", allow_hyphen_values = true)]
    domain: Domain,

    #[command(flatten)]
    build: BuildFlags,

    #[command(flatten)]
    page: PageFlags,

    #[command(flatten)]
    run: RunFlags,
}

impl Approximate {
    pub fn run(self) -> Result<Exit> {
        let (settings, _) = self.run.start()?;
        let roles = &mut FileRoles::default();
        self.build.check(roles)?;
        self.page.check(roles)?;
        let built = Approximation::new(self.target, self.eps)
            .domain(self.domain)
            .format(self.build.format)
            .activation(self.build.activation)
            .max_parameters(self.build.max_parameters)
            .build(&settings)?;
        let exit = self.build.deliver(&built)?;
        self.page.write(|command| built.html(&settings, command)).map(|()| exit)
    }
}
