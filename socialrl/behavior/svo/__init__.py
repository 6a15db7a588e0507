"""Social value orientation (SVO): an angle in degrees, from competitive (< 0) to cooperative."""

from socialrl.behavior.svo.classes import CLASSES, classify
from socialrl.behavior.svo.pest import Allocation, Pest
from socialrl.behavior.svo.scoring import exclusions, problems, score

__all__ = ["CLASSES", "Allocation", "Pest", "classify", "exclusions", "problems", "score"]
