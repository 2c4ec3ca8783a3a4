<?xml version="1.0" encoding="UTF-8"?>
<!-- What Spark reads Iceberg tables with. Spark itself comes with the Python packages. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>propnet</groupId>
  <artifactId>spark</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.iceberg</groupId>
      <artifactId>iceberg-spark-runtime-4.1_2.13</artifactId>
      <version>1.12.0</version>
    </dependency>
  </dependencies>
</project>
