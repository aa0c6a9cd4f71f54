"""Why a case changed. It is studied once more after its verdict, and each module reads one kind of sight."""
