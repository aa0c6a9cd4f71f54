"""Why a case changed. It is profiled after its verdict, and `findings` reads causes from the profiles."""
