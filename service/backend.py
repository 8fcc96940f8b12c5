"""Everything that stands behind the HTTP calls."""

from service.datasets import Datasets
from service.jobs import Jobs
from service.settings import Settings
from service.storage.data_directory import DataDirectory
from service.storage.records import Records
from service.workers.pool import Pool


class Backend:
    def __init__(self, settings: Settings, directory: DataDirectory, records: Records) -> None:
        self.settings = settings
        self.directory = directory
        self.records = records
        self.pool = Pool(settings, directory)
        self.datasets = Datasets(settings, records, self.pool)
        self.jobs = Jobs(settings, records, self.pool)
