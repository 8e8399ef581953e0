import pytest

from plantcast.studies.catalogue import STUDIES, with_paper_pretraining
from plantcast.studies.comparison import StudySetup, compare
from plantcast.studies.options import Options
from plantcast.training.preprocessing import choose_cleaning
from plants import make_area, make_table


@pytest.fixture(scope="session")
def open_study():
    def open_study(name, records, area=None, **options):
        options = Options(**{"seeds": 1, "epochs": 1, "samples": 32} | options)
        area = with_paper_pretraining(STUDIES[name].settings(area or make_area()), options)
        return StudySetup(choose_cleaning(make_table(records, area), area), area, options)

    return open_study


@pytest.fixture(scope="session")
def run_study():
    def run_study(name, setup):
        return compare(setup.dataset, STUDIES[name].candidates(setup), 0, setup.options.seeds, lambda _: None)

    return run_study
