"""What each node costs: time, parameters, bytes and multiply-adds."""

from onnxsmith.analysis.profiling.costs import Cost, Profile, profile_run

__all__ = ["Cost", "Profile", "profile_run"]
