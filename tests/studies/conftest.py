import pytest

from plantcast.studies.bench import Bench
from plantcast.studies.catalogue import STUDIES, with_paper_pretraining
from plantcast.studies.comparison import compare
from plantcast.studies.options import Options
from plantcast.training.preparation import preprocess
from plants import make_area, make_table


@pytest.fixture(scope="session")
def open_bench():
    def open_bench(name, records, area=None, **options):
        options = Options(**{"seeds": 1, "epochs": 1, "samples": 32} | options)
        area = with_paper_pretraining(STUDIES[name].settings(area or make_area()), options)
        return Bench(preprocess(make_table(records, area), area), area, options)

    return open_bench


@pytest.fixture(scope="session")
def run_study():
    def run_study(name, bench):
        return compare(bench.dataset, STUDIES[name].candidates(bench), 0, bench.options.seeds, lambda _: None)

    return run_study
