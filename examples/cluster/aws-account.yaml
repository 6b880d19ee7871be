# What cluster.yaml needs of an AWS account: a private bucket, and a role for each kind of node.
# docs/cluster.md has the command that creates them.

AWSTemplateFormatVersion: "2010-09-09"
Description: A bucket and instance profiles for consweep

Parameters:
  Bucket:
    Type: String
  ClusterName:
    Type: String
    Default: consweep

Resources:
  Sweeps:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    Properties:
      BucketName: {Ref: Bucket}
      LifecycleConfiguration:
        Rules:
          - Id: abort-unfinished-uploads  # A lost node leaves parts that no listing shows.
            Status: Enabled
            AbortIncompleteMultipartUpload: {DaysAfterInitiation: 1}

  BucketAccess:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["s3:ListBucket"]
            Resource: {Fn::Sub: "arn:aws:s3:::${Bucket}"}
          - Effect: Allow
            Action: ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
            Resource: {Fn::Sub: "arn:aws:s3:::${Bucket}/*"}

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns: [{Ref: BucketAccess}]

  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns: [{Ref: BucketAccess}]
      Policies:
        - PolicyName: autoscaling
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: SeeMachines
                Effect: Allow
                Action: ["ec2:DescribeInstances"]
                Resource: "*"
              - Sid: FindTheImage
                Effect: Allow
                Action: ["ssm:GetParameters"]
                Resource: arn:aws:ssm:*::parameter/aws/service/deeplearning/*
              - Sid: LaunchIntoThisCluster
                Effect: Allow
                Action: ["ec2:RunInstances"]
                Resource: arn:aws:ec2:*:*:instance/*
                Condition:
                  StringEquals: {"aws:RequestTag/ray-cluster-name": {Ref: ClusterName}}
              - Sid: UseWhatALaunchNeeds
                Effect: Allow
                Action: ["ec2:RunInstances"]
                NotResource: arn:aws:ec2:*:*:instance/*
              - Sid: TagAtLaunch
                Effect: Allow
                Action: ["ec2:CreateTags"]
                Resource: arn:aws:ec2:*:*:instance/*
                Condition:
                  StringEquals: {"ec2:CreateAction": RunInstances}
              - Sid: ManageThisCluster
                Effect: Allow
                Action: ["ec2:CreateTags", "ec2:TerminateInstances"]
                Resource: arn:aws:ec2:*:*:instance/*
                Condition:
                  StringEquals: {"ec2:ResourceTag/ray-cluster-name": {Ref: ClusterName}}
              - Sid: GiveWorkersTheirRole
                Effect: Allow
                Action: ["iam:PassRole"]
                Resource: {Fn::GetAtt: [WorkerRole, Arn]}

  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      InstanceProfileName: consweep-worker
      Roles: [{Ref: WorkerRole}]

  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      InstanceProfileName: consweep-head
      Roles: [{Ref: HeadRole}]
