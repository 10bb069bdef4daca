from everdict.plugins import GradeContext, Grader, Score


class WordCount(Grader):
    """Passes an answer of at most `most` words."""

    default_metric = "words"
    direction = "lower_is_better"

    most: int = 50

    def grade(self, context: GradeContext) -> list[Score]:
        words = len(context.answer().split())
        return self.measured(words, passed=words <= self.most)
