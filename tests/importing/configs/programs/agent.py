import json
import sys

print(sys.argv[1], "is lost, and next is", json.loads(sys.argv[3])["vars"]["order"] + 1)
