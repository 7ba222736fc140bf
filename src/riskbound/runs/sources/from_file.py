"""A model in a file of XGBoost, LightGBM, CatBoost, skops or ONNX."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from scipy import sparse

from riskbound.data import Data, ReadOptions, Source
from riskbound.options import option
from riskbound.records.sections import ModelOrigin
from riskbound.runs.hashes import sha256
from riskbound.runs.request import Request
from riskbound.runs.sources.foreign import Foreign
from riskbound.runs.sources.matched_model import MatchedModel
from riskbound.runs.sources.model_inputs import ModelInputs
from riskbound.runs.sources.model_task import is_label_a_number
from riskbound.runs.sources.production import Outputs
from riskbound.runs.sources.settling import settled_use
from riskbound.verification.files.loading import ONNX, LoadedModel, applicable, content_of, opened
from riskbound.verification.files.use import ModelUse


class FromFile(Foreign):
    """Opens the file, and settles what it leaves open of how production runs it.

    What `load_model` gave stands for its file, with the task, classes and use that it was given.
    """

    def __init__(
        self,
        request: Request,
        reading: ReadOptions,
        classes_option: str = "model_classes",
        is_one_of_two: bool = False,
    ) -> None:
        """In a comparison it `is_one_of_two`, and ignores options for the other's format."""
        super().__init__(request, reading, classes_option)
        given = request.options.model
        self.typed_classes = list(request.options.model_classes)
        use = request.model_use
        # How to open a file that could hold a classifier or a regressor. None leaves it open.
        self._is_regression = False if self.typed_classes else reading.is_regression
        if isinstance(given, LoadedModel):
            self.path = given.file_name
            self.content = given.content
            use = given.use | use
            self._is_regression = given.predicts_numbers
            if not (given.predicts_numbers or self.typed_classes):
                own = opened(self.content, self.path, len(given.classes_), use).classes_
                if own.tolist() != given.classes_.tolist():
                    self.typed_classes = list(map(str, given.classes_))
        else:
            self.path = str(given)
            self.content = content_of(Path(given))
        self.loaded = self._opened(applicable(use, self.content) if is_one_of_two else use)

    def _opened(self, use: ModelUse) -> LoadedModel:
        n_classes = len(self.typed_classes) or None
        return opened(self.content, self.path, n_classes, use, self._is_regression)

    def _settle_task(self, table: Source) -> None:
        """Let the label decide for a file of one score, if the options have not."""
        if self._is_regression is not None:
            return
        use = self.loaded.use
        classifier = self.loaded
        if classifier.predicts_numbers and classifier.format == ONNX:
            classifier = opened(self.content, self.path, None, use, is_regression=False)
        if classifier.may_predict_numbers:
            columns = replace(ModelInputs.of(classifier).columns, first_index=use.first_index)
            self._is_regression = is_label_a_number(
                table, self.reading, columns, self.classes_option
            )
            self.loaded = self._opened(use)

    def _matched(self, model: LoadedModel, table: Source) -> MatchedModel:
        return MatchedModel.read(
            model, table, self.reading, self.typed_classes, self.classes_option
        )

    def read(self, table: Source) -> Data:
        self._settle_task(table)
        matched = self._matched(self.loaded, table)
        said = self.loaded.use
        if (said.first_index is not None or said.absent) and not sparse.issparse(matched.rows.X):
            raise ValueError(
                f"{option('first_index')} and {option('absent')} are each for a LIBSVM file."
            )

        def outputs_under(use: ModelUse) -> Outputs | None:
            with suppress(ValueError):
                other = self._matched(self._opened(said | use), table)
                return other.outputs(other.behind_steps())
            return None

        settled = settled_use(self.loaded, matched.rows, outputs_under, self.production)
        if settled.given:
            matched = self._matched(self._opened(said | settled), table)
            notes = [*matched.rows.notes, f"Read the model as with {settled.as_options()}."]
            matched = replace(matched, rows=replace(matched.rows, notes=notes))
        matched.require_known_categories()
        self.matched = matched
        return self._confirmed_rows()

    @property
    def name(self) -> str:
        loaded = self.loaded
        digest = sha256(self.content)[:12]
        return f"the {loaded.format} model in {loaded.file_name} (SHA-256 {digest}...)"

    def origin(self, assumptions: list[str]) -> ModelOrigin:
        return ModelOrigin(
            name=self.loaded.file_name,
            format=self.loaded.format,
            sha256=sha256(self.content),
            classes=self._classes,
            assumptions=assumptions,
        )
