"""Behaves like the `kaggle` program, version 1.8.3 or 2.2.5, on the JSON file that STAND_IN_STATE names."""

import csv
import json
import os
import sys
from pathlib import Path

COLUMNS = ["ref", "fileName", "date", "description", "status", "publicScore", "privateScore"]
path = Path(os.environ["STAND_IN_STATE"])
state = json.loads(path.read_text())
is_old, fault, arguments = state["version"] == "1.8.3", state.get("fault"), sys.argv[1:]
print("Warning: Looks like you're using an outdated API Version, please consider updating")
if fault == "credentials":
    print("Authentication required to call the Kaggle API.")
    sys.exit(1)
if arguments[1] == "submit":
    if fault == "upload":
        print("Could not submit to competition", file=sys.stdout if is_old else sys.stderr)
        sys.exit(0 if is_old else 1)
    if fault == "cancel":
        print("User cancelled operation")
    elif fault != "lost":
        number = len(state["rows"])
        row = {"ref": 500 + number, "fileName": Path(arguments[arguments.index("-f") + 1]).name}
        row |= {"date": f"2026-09-07 09:06:{number:02}.067000", "description": arguments[arguments.index("-m") + 1]}
        status = "SubmissionStatus.ERROR" if fault == "scoring" else "SubmissionStatus.PENDING"
        state["rows"].append(row | {"status": status, "publicScore": "", "privateScore": "", "sent": arguments[2:]})
        path.write_text(json.dumps(state))
        if fault == "reply":
            sys.exit("Connection reset by peer")
elif fault == "listing":
    print("503 Server Error: Service Unavailable", file=sys.stderr)
    sys.exit(1)
elif state["rows"]:
    size = int(arguments[arguments.index("--page-size") + 1]) if "--page-size" in arguments else 20
    writer = csv.DictWriter(sys.stdout, COLUMNS[is_old:], extrasaction="ignore")
    writer.writeheader()
    writer.writerows(state["rows"][::-1][:size])
else:
    print("No submissions found")
