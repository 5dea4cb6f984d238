from cutline.ui import page
from cutline.ui.data.importer import importer
from cutline.ui.data.inventory import show_inventory

workspace = page.start("Data", "Bring in cases, gold labels and saved model outputs.", own=True)
if not importer(workspace):
    show_inventory(workspace)
