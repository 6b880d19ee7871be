# Finds objects, with SCoRe's loss for rare classes: consweep run detect --data FOLDER
# The folder has images with Pascal VOC or COCO annotations. Validation AP50 ranks the trials.

data:
  path: annotated_images          # or a COCO file, or a list in a VOC folder's ImageSets/Main
  # test: annotated_images        # its test split is scored once, after the winner is chosen
  # image_size: 320               # the longer side; raise it for small objects

methods:
  detector:
    settings:                     # a size for CPUs; paper/score-detection has the published one
      encoder: auto               # a pretrained MobileNetV3, or any convolutional model by name
    search:
      loss: {choice: [none, fl_anchor, supcon]}
      w_representation: {log: [0.01, 0.5], when: {loss: [fl_anchor, supcon]}}
      learning_rate: {log: [5e-4, 3e-3]}
    first: [{}]                   # the defaults are tried before any draw

objective: auto                   # ap50; or ap, which also asks for tight boxes
budget: {trials: 6}
pruning: {grace: 0.5, keep: 0.5}
